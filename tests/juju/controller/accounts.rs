//! Each way in which `juju` logs in, and each way on which it reaches a controller.

use orchestrate_harness::juju::{Controller, Fault, MODEL, PASSWORD, Proxy, QUICK, UUID, Version, write_cookies};
use orchestrate_harness::leaks;
use orchestrate_harness::terminal::Terminal;
use serde_json::json;

use super::{Site, eventually};

const APPLY: &str = "apply bundle.yaml -m admin/default";

/// Its charm is local, so that an apply needs the sockets and an upload.
fn site(version: Version) -> Site {
    let site = Site::on(Controller::start(version), "applications: {tool: {charm: ./tool, num_units: 1}}");
    site.user.write("tool/metadata.yaml", "name: tool");
    site
}

fn registered(user: &str) -> Site {
    let site = site(Version::V3);
    site.controller.add_user(user);
    site.controller.log_in(user);
    site
}

impl Site {
    fn with(self, name: &str, value: &str) -> Self {
        Self { user: self.user.env(name, value), ..self }
    }

    #[track_caller]
    fn deploys_as(&self, user: &str) {
        self.run(APPLY).succeeds();
        assert_eq!(self.controller.units(MODEL, "tool").len(), 1);
        self.run("status bundle.yaml -m own").exits(2).says(&format!("no model {user}/own"));
    }

    /// All that the controller was sent since the last time.
    fn sent(&self) -> String {
        json!(self.controller.calls()).to_string()
    }
}

#[test]
fn a_cookie_is_enough_for_a_local_or_an_external_user() {
    for (version, user) in Version::ALL.into_iter().flat_map(|it| [(it, "bob"), (it, "eve@external")]) {
        let site = site(version);
        site.controller.add_user(user);
        site.controller.log_in(user);
        site.deploys_as(user);
    }
}

#[test]
fn only_the_cookies_of_the_controllers_own_host_are_sent() {
    let site = registered("bob");
    let macaroons = || site.controller.simulator.issue_macaroons("bob");
    let [by_uuid, by_name, foreign] = [macaroons(), macaroons(), macaroons()];
    let cookies = [(UUID, by_uuid.clone()), ("juju.test", by_name.clone()), ("identity.test", foreign)];
    write_cookies(site.controller.client_files(), &cookies);
    for (fields, wanted) in [(json!({}), by_uuid), (json!({"public-hostname": "juju.test"}), by_name)] {
        site.controller.describe(fields);
        site.run("list -m admin/default").succeeds();
        let logins: Vec<_> = site.controller.calls().into_iter().filter(|(name, _)| name == "Admin.Login").collect();
        assert_eq!(Vec::from_iter(logins.iter().map(|(_, it)| &it["macaroons"])), [&json!([wanted]); 2]);
    }
}

#[test]
fn an_expired_login_says_to_log_in_again() {
    for (user, command) in [("bob", "juju login -c test -u bob"), ("eve@external", "juju login -c test")] {
        let site = registered(user);
        site.controller.simulator.expire_logins();
        let advice = format!("the login of {user} to the Juju controller test has expired; run `{command}`");
        site.run(APPLY).exits(2).says(&advice).never_says("Password for");
        std::fs::write(site.controller.client_files().join("cookies/test.json"), "[{\"Name\":").unwrap();
        site.run(APPLY).exits(2).says(&advice);
        std::fs::remove_file(site.controller.client_files().join("accounts.yaml")).unwrap();
        site.run(APPLY).exits(2).says("not logged in").says("juju login -c test");
        assert_eq!(site.controller.writes(), [""; 0]);
    }
}

#[test]
fn a_login_that_expires_in_mid_run_ends_it_unless_the_user_has_renewed_it() {
    for renewed_as in [None, Some("eve@external"), Some("joe@external")] {
        let site = registered("eve@external");
        site.controller.add_user("joe@external");
        let (simulator, files) = (site.controller.simulator.clone(), site.controller.client_files().to_owned());
        let mut is_due = true;
        site.controller.set_faults(move |name| {
            if name == "Annotations.Set" && std::mem::take(&mut is_due) {
                simulator.expire_logins();
                renewed_as.inspect(|user| write_cookies(&files, &[(UUID, simulator.issue_macaroons(user))]));
            }
            Fault::None
        });
        match renewed_as {
            None => site.run(APPLY).exits(1).says("run `juju login -c test`"),
            Some("eve@external") => site.run(APPLY).succeeds(),
            Some(_) => site.run(APPLY).exits(1).says("began as eve@external"),
        };
        assert_eq!(site.controller.is_empty(MODEL), renewed_as != Some("eve@external"));
    }
}

#[test]
fn the_password_in_the_variables_is_sent_only_when_the_cookie_will_not_do() {
    let site = registered("bob").with("JUJU_PASSWORD", PASSWORD);
    site.deploys_as("bob");
    assert!(!site.sent().contains(PASSWORD));
    site.controller.simulator.expire_logins();
    site.run(APPLY).succeeds();
    registered("bob").with("JUJU_PASSWORD", PASSWORD).with("JUJU_USERNAME", "admin").deploys_as("admin");
}

#[test]
fn a_terminal_asks_for_the_password_and_does_not_show_it() {
    let site = registered("bob");
    site.controller.simulator.expire_logins();
    let arguments = format!("{APPLY} {} $(tty >tty)", QUICK.join(" "));
    let answer = |keys: &str| {
        let terminal = Terminal::run(&site.user, &arguments);
        let terminal = terminal.shows("Password for bob on test: ");
        let tty = std::fs::read_to_string(site.user.folder().join("tty")).unwrap();
        let modes = || std::process::Command::new("stty").args(["-a", "-F", tty.trim()]).output().unwrap().stdout;
        eventually(|| String::from_utf8_lossy(&modes()).contains("-echo "));
        terminal.types(keys).ends()
    };
    answer("\n").exits(2).says("juju login -c test");
    answer("mistyped\n").exits(2).says("cannot log in as bob").never_says("mistyped");
    answer(&format!("{PASSWORD}\n")).succeeds().never_says(PASSWORD);
    assert_eq!(site.controller.units(MODEL, "tool").len(), 1);

    let unasked = |site: &Site, arguments: &str| {
        Terminal::run(&site.user, arguments).ends().exits(2).says("juju login").never_says("Password for");
    };
    unasked(&site, &format!("{APPLY} </dev/null"));
    unasked(&site.with("CI", "true"), APPLY);
}

#[test]
fn jaas_takes_a_session_token() {
    let site = site(Version::V3).with("JUJU_PASSWORD", PASSWORD);
    site.controller.add_user("eve@example.com");
    site.controller.simulator.issue_session_token("eve@example.com", "planted-token");
    site.controller.describe(json!({"oidc-login": true}));
    site.controller.set_account(json!({"user": "eve@example.com", "access-token": "planted-token"}));
    site.deploys_as("eve@example.com");
    site.controller.simulator.expire_logins();
    site.run(APPLY).exits(2).says("has expired; run `juju login -c test`");
    assert!(!site.sent().contains(PASSWORD));
}

#[test]
fn jaas_takes_client_credentials_by_name_or_by_address_and_no_other_controller_gets_them() {
    let client = |site: Site| site.with("JUJU_CLIENT_ID", "robot").with("JUJU_CLIENT_SECRET", "planted-secret");
    for by_name in [true, false] {
        let mut site = client(site(Version::V4));
        site.controller.add_user("robot@serviceaccount");
        site.controller.simulator.add_service_account("robot", "planted-secret");
        if by_name {
            site.controller.describe(json!({"oidc-login": true}));
        } else {
            let (address, authority) = (site.controller.address.clone(), site.controller.authority.clone());
            site = site.with("JUJU_CONTROLLER_ADDRESSES", &address).with("JUJU_CA_CERT", &authority);
        }
        site.deploys_as("robot@serviceaccount");
        site.with("JUJU_CLIENT_SECRET", "mistyped").run(APPLY).exits(2).says("cannot log in as robot");
    }
    let site = client(registered("bob"));
    site.deploys_as("bob");
    assert!(!site.sent().contains("planted-secret"));
}

#[test]
fn a_redirect_is_followed_with_cookies_and_never_with_the_password() {
    let site = registered("eve@external");
    let host = site.controller.redirect();
    site.deploys_as("eve@external");
    assert!(host.writes().contains(&"HTTP.POST".into()) && site.controller.writes().is_empty());

    site.controller.set_account(json!({"user": "admin", "password": PASSWORD}));
    site.controller.simulator.expire_logins();
    site.run(APPLY).exits(2).says("juju login");
    let sent = json!(host.calls()).to_string();
    assert!(sent.contains("Admin.Login") && !sent.contains(PASSWORD), "{sent}");
}

#[test]
fn a_certificate_for_the_public_name_serves_where_the_controllers_own_authority_does_not() {
    let (site, other) = (site(Version::V3), Controller::start(Version::V3));
    site.user.write("system.pem", &site.controller.authority);
    let site = site.with("SSL_CERT_FILE", "system.pem");
    site.controller.describe(json!({"ca-cert": other.authority, "public-hostname": "another"}));
    site.run(APPLY).exits(2).says("certificate");
    site.controller.describe(json!({"ca-cert": other.authority, "public-hostname": "anything"}));
    site.deploys_as("admin");
}

#[test]
fn sockets_and_uploads_go_through_the_proxy_except_to_loopback() {
    let site = site(Version::V3);
    let proxy = Proxy::to(&site.controller, "me:planted@proxy");
    let site = site.with("HTTPS_PROXY", &format!("http://me:planted%40proxy@{}", proxy.address));
    site.run("list").succeeds();
    assert_eq!(proxy.requests(), [""; 0]);

    site.controller.describe(json!({"api-endpoints": ["juju.invalid:17070"]}));
    site.run(APPLY).succeeds();
    assert_eq!(proxy.requests(), ["CONNECT juju.invalid:17070 HTTP/1.1"; 3]);
    let site = site.with("https_proxy", &format!("me:mistyped@{}", proxy.address));
    site.run(APPLY).exits(2).says(&proxy.address).says("407").says("NO_PROXY").never_says("mistyped");
}

#[test]
fn no_cookie_or_token_gets_out() {
    let arguments = [&["bundle.yaml", "-m", "admin/default"][..], &QUICK].concat();
    let site = registered("bob");
    let jar = std::fs::read(site.controller.client_files().join("cookies/test.json")).unwrap();
    let cookie = serde_json::from_slice::<serde_json::Value>(&jar).unwrap()[0]["Value"].take();
    let written = leaks::assert_none(&site.user, &arguments, &[cookie.as_str().unwrap(), "planted-signature"]);
    assert!(written.contains("Admin.Login") && written.contains(" gone in "));

    site.controller.simulator.issue_session_token("bob", "planted-token");
    site.controller.describe(json!({"oidc-login": true}));
    site.controller.set_account(json!({"user": "bob", "access-token": "planted-token"}));
    assert!(leaks::assert_none(&site.user, &arguments, &["planted-token"]).contains("Admin.LoginWithSessionToken"));
}
