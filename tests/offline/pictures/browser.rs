//! Headless Chromium, driven through its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

const OPTIONS: [&str; 9] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    "--window-size=1400,900",
];

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let runs = |name: &&str| Command::new(name).arg("--version").output().is_ok_and(|it| it.status.success());
        let program =
            ["chromium", "chromium-browser", "google-chrome"].into_iter().find(runs).expect("Chromium is installed");
        let mut process = Command::new("sh")
            // The pipe is descriptors 3 and 4.
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh", program])
            .args(OPTIONS)
            .arg(format!("--user-data-dir={}", page.with_extension("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("Chromium starts");
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take(),
        );
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.evaluate(
            "new Promise(done => document.readyState === 'complete' ? done() : addEventListener('load', () => done()))",
        );
        browser
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut reply = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that matches and is shown.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let shown = format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        serde_json::from_value(self.evaluate(&format!("{shown}.map(it => it.textContent)"))).unwrap()
    }

    /// The left, top, right and bottom of each element that matches.
    pub fn boxes(&mut self, selector: &str) -> Vec<[f64; 4]> {
        let boxes =
            format!("[...document.querySelectorAll({})].map(it => it.getBoundingClientRect())", json!(selector));
        serde_json::from_value(self.evaluate(&format!("{boxes}.map(it => [it.left, it.top, it.right, it.bottom])")))
            .unwrap()
    }

    /// With the mouse, so that what lies on top gets the click.
    pub fn click(&mut self, selector: &str) {
        let [left, top, right, bottom] = self.boxes(selector)[0];
        for kind in ["mousePressed", "mouseReleased"] {
            let (x, y) = ((left + right) / 2.0, (top + bottom) / 2.0);
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    pub fn search(&mut self, text: &str) {
        self.click("#search");
        self.call("Input.insertText", json!({"text": text}));
    }

    /// The page has thrown nothing, logged nothing and asked for nothing but itself.
    pub fn assert_quiet(&mut self) {
        self.evaluate("0");
        let is_noise = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            _ => false,
        };
        assert_eq!(self.events.iter().find(is_noise), None);
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).expect("Chromium listens");
        loop {
            let mut message = Vec::new();
            self.replies.read_until(0, &mut message).unwrap();
            assert_eq!(message.pop(), Some(0), "Chromium has ended");
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            assert_ne!(message["method"], "Page.javascriptDialogOpening", "a name ran as a script");
            self.events.push(message);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends, with all its helpers, when its pipe closes.
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
