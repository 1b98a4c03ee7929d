//! Pushing, pulling and pinning, against a real registry on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_harness::Orchestrate;
use orchestrate_sandbox::digest;
use serde_json::{Value, json};

use crate::support::{FIXTURE, Tiny, tool, words};

const LOGIN: &str = "ada:s3cret-pass";
const HTPASSWD: &str = "ada:$2b$04$3b7ztL53yctMPEEhpdzl..qZyFvc0GQUbxmqy749p3lsHhSwTFLHK\n";

struct Registry {
    process: Child,
    host: String,
    files: Orchestrate,
}

impl Registry {
    fn start(with_login: bool) -> Self {
        let files = Orchestrate::new();
        let auth = if with_login { "auth: {htpasswd: {realm: test, path: htpasswd}}" } else { "" };
        let config = "version: 0.1\nlog: {accesslog: {disabled: true}}\n\
            storage: {filesystem: {rootdirectory: data}}\nhttp: {addr: '127.0.0.1:0'}\n";
        files.write("config.yml", format!("{config}{auth}")).write("htpasswd", HTPASSWD);
        let mut command = Command::new(tool("registry").join("docker-registry"));
        command.args(["serve", "config.yml"]).current_dir(files.folder()).env_clear();
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned()));
        std::thread::spawn(|| log.count());
        Self { process, host: host.expect("the registry starts"), files }
    }

    fn reference(&self) -> String {
        format!("oci://{}/team/rules:1", self.host)
    }

    /// Returns the digest of the manifest.
    fn push(&self, component: &[u8]) -> String {
        let pushed = client().write("p.wasm", component).run(&["plugin", "push", "p.wasm", &self.reference()]);
        pushed.succeeds().stdout.trim().rsplit('@').next().unwrap().into()
    }

    fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(
            stream,
            "GET /v2/team/rules/{path} HTTP/1.0\r\nAccept: application/vnd.oci.image.manifest.v1+json\r\n\r\n"
        )
        .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.into()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// With a cache of its own, so that it has pulled nothing yet.
fn client() -> Orchestrate {
    let client = Orchestrate::new();
    let cache = client.folder().join("cache");
    client.env("XDG_CACHE_HOME", cache)
}

fn tiny(variant: u8) -> Vec<u8> {
    Tiny { items: &format!("(global i32 (i32.const {variant}))"), ..Tiny::default() }.component()
}

fn lock(client: &Orchestrate) -> String {
    std::fs::read_to_string(client.folder().join("orchestrate.lock")).unwrap_or_default()
}

#[test]
fn a_pushed_plugin_has_the_standard_layout_and_comes_back_the_same() {
    let registry = Registry::start(false);
    let pushed = registry.push(FIXTURE);
    let manifest = registry.get("manifests/1");
    assert_eq!(digest(manifest.as_bytes()), pushed);
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config = registry.get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    let config: Value = serde_json::from_str(&config).unwrap();
    assert_eq!((&config["architecture"], &config["layerDigests"]), (&json!("wasm"), &json!([digest(FIXTURE)])));

    let client = client();
    client.run(&["plugin", "pull", &registry.reference(), "-o", "copy.wasm"]).succeeds().says(&pushed);
    assert!(std::fs::read(client.folder().join("copy.wasm")).unwrap() == FIXTURE);
    client.write("input.yaml", crate::support::config_map("a", "policy", "deny"));
    let check = ["check", "input.yaml", "--no-bundled-plugins", "--locked", "--plugin", &registry.reference()];
    client.run(&check).exits(2).says("fixture/all");
}

#[test]
fn the_lock_holds_when_a_tag_moves() {
    let registry = Registry::start(false);
    let (first, user) = (registry.push(&tiny(1)), client());
    user.write("orchestrate.toml", format!("plugins = ['{}']", registry.reference()));
    user.run(&words("plugin inspect tiny --locked")).exits(2).says("orchestrate.lock does not pin");
    assert_eq!(lock(&user), "");
    user.run(&words("plugin inspect tiny")).succeeds().says(&format!("to {first} in orchestrate.lock"));

    let second = registry.push(&tiny(2));
    std::fs::remove_dir_all(user.folder().join("cache")).unwrap();
    user.run(&words("plugin inspect tiny --locked")).succeeds().says(&digest(&tiny(1)));
    user.run(&words("plugin pull --locked"))
        .exits(2)
        .says(&format!("is now {second}, and orchestrate.lock pins {first}"));
    assert!(lock(&user).contains(&first));
    user.run(&words("plugin pull")).succeeds();
    assert!(lock(&user).contains(&second) && !lock(&user).contains(&first));
    user.run(&words("plugin inspect tiny --locked")).succeeds().says(&digest(&tiny(2)));

    user.write("orchestrate.lock", lock(&user).replace("sha256:", "sha256:../"));
    user.run(&words("plugin inspect tiny")).exits(2).says("is not a SHA-256 digest");
}

#[test]
fn offline_takes_only_what_is_cached_and_intact() {
    let registry = Registry::start(false);
    let (pushed, reference, user) = (registry.push(&tiny(1)), registry.reference(), client());
    let by_digest = format!("{reference}@{pushed}");
    let offline = |reference: &str| user.run(&["plugin", "inspect", reference, "--offline"]);
    offline(&reference).exits(2).says("--offline forbids");
    offline(&by_digest).exits(2).says("--offline forbids");
    user.write("p.wasm", tiny(1))
        .run(&["plugin", "push", "p.wasm", &reference, "--offline"])
        .exits(2)
        .says("--offline");

    user.run(&["plugin", "pull", &reference]).succeeds();
    drop(registry);
    offline(&reference).succeeds();
    offline(&by_digest).succeeds();
    user.write(&format!("cache/orchestrate/pulled/{}", digest(&tiny(1)).replace(':', "-")), tiny(2));
    offline(&reference).exits(2).says("is not in the cache");
    user.run(&["plugin", "inspect", &reference]).exits(2).says("cannot pull plugin").says("refused");
}

#[test]
fn content_that_does_not_match_its_digest_is_refused() {
    let registry = Registry::start(false);
    registry.push(&tiny(1));
    let hex = digest(&tiny(1)).replace("sha256:", "");
    registry.files.write(&format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]), tiny(2));
    let user = client();
    user.run(&["plugin", "pull", &registry.reference()]).exits(2).says("cannot pull plugin").says("igest");
    user.run(&["plugin", "pull", &format!("{}0", registry.reference())]).exits(2).says("manifest unknown");
    assert_eq!(lock(&user), "");
}

#[test]
fn dockers_stored_login_is_used_and_never_printed() {
    let registry = Registry::start(true);
    let (user, reference) = (client(), registry.reference());
    let push = ["-vv", "plugin", "push", "p.wasm", &reference];
    let store = |login: &str| {
        user.write(
            ".docker/config.json",
            json!({"auths": {&registry.host: {"auth": BASE64_STANDARD.encode(login)}}}).to_string(),
        )
    };
    user.write("p.wasm", tiny(1)).run(&push).exits(2).says(&format!("docker login {}", registry.host));
    store("ada:wrong-pass").run(&push).exits(2).says("denies access").never_says("wrong-pass");
    store(LOGIN).run(&push).succeeds().never_says("s3cret").never_says(&BASE64_STANDARD.encode(LOGIN));
    user.run(&["plugin", "pull", &reference]).succeeds();
    client().run(&["plugin", "pull", &reference]).exits(2).says("docker login");
}

#[test]
fn a_reference_that_is_none_is_refused_before_connecting() {
    client().run(&words("--offline plugin pull rules.wasm")).exits(2).says("does not start with oci://");
    client()
        .run(&words("--offline plugin pull oci://ada:s3cret@127.0.0.1/a"))
        .exits(2)
        .says("not an OCI")
        .never_says("s3cret");
}
