//! Which controller and model a name stands for, by the Juju client's files or the Terraform provider's variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::{Problem, Secrets};
use orchestrate_input::Scalars;
use secrecy::SecretString;
use serde_json::{Value, json};

use super::account::{Credential, is_local, without_domain};
use super::charmhub::Charmhub;
use super::cookies::Jar;
use super::dialer::{Dialer, Location};
use super::port_forward::PortForward;
use super::proxy::Proxy;
use super::websocket::Websockets;
use super::{Account, Controller, Lenient, ModelEntry};

/// `[controller:][owner/]name`, where the name may be a uuid, or empty for the current model.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ModelName {
    pub controller: Option<String>,
    pub owner: Option<String>,
    pub name: String,
}

impl ModelName {
    pub fn parse(text: &str) -> Self {
        let (controller, rest) = text.split_once(':').map_or((None, text), |(left, right)| (Some(left), right));
        let (owner, name) = rest.split_once('/').map_or((None, rest), |(left, right)| (Some(left), right));
        Self { controller: controller.map(Into::into), owner: owner.map(Into::into), name: name.into() }
    }
}

type Variables = dyn Fn(&str) -> Option<String> + Send + Sync;

pub(crate) struct Configuration {
    variables: Box<Variables>,
    pub secrets: Secrets,
}

impl Configuration {
    pub fn of_process(secrets: Secrets) -> Self {
        Self { variables: Box::new(|name| std::env::var(name).ok()), secrets }
    }

    /// Fills in the current controller and model. The controller stays None when the variables describe it.
    pub fn complete(&self, mut model: ModelName) -> Result<ModelName, Problem> {
        if let Some(chosen) = self.variable("JUJU_MODEL").filter(|_| model.name.is_empty()) {
            let chosen = ModelName::parse(&chosen);
            model = ModelName { controller: model.controller.or(chosen.controller), ..chosen };
        }
        if model.controller.is_none() && self.variable("JUJU_CONTROLLER_ADDRESSES").is_none() {
            model.controller = Some(self.current_controller()?);
        }
        if model.name.is_empty() {
            let models = self.file("models.yaml")?;
            let current = model.controller.as_ref().map(|name| models["controllers"][name]["current-model"].text());
            model = ModelName { controller: model.controller, ..ModelName::parse(current.unwrap_or_default()) };
        }
        if model.name.is_empty() {
            return Err(Problem::not_configured("no Juju model is selected")
                .hint("name one with -m or JUJU_MODEL, or try the input with --simulate"));
        }
        Ok(model)
    }

    /// The least time between two requests for status, where the user has chosen one.
    pub fn status_interval(&self) -> Result<Option<Duration>, Problem> {
        const NAME: &str = "ORCHESTRATE_JUJU_STATUS_INTERVAL";
        let parse = |text: String| {
            let interval = text.parse::<jiff::SignedDuration>().ok().filter(jiff::SignedDuration::is_positive);
            let interval = interval.map(jiff::SignedDuration::unsigned_abs);
            interval.ok_or_else(|| Problem::error(format!("{NAME} is `{text}`, which is no duration such as `5s`")))
        };
        self.variable(NAME).map(parse).transpose()
    }

    /// With no name, the one that the Terraform provider's variables describe.
    pub fn controller(&self, name: Option<&str>) -> Result<Controller, Problem> {
        let entry = match name {
            Some(name) => self.entry(name)?,
            None => json!({"api-endpoints": self.addresses(None)?, "ca-cert": self.variable("JUJU_CA_CERT")}),
        };
        let addresses: Vec<String> = entry["api-endpoints"].items().iter().map(|it| it.text().into()).collect();
        let (name, account) = match name {
            Some(name) => (name.to_owned(), self.saved_account(name, &entry)?),
            None => (addresses[0].clone(), self.given_account(&addresses[0])),
        };
        let unusable = |cause| Problem::error(format!("cannot use the Juju controller {name}: {cause}"));
        let proxy = self.proxy();
        let forward = entry.get("proxy-config").filter(|it| it.is_object());
        let forward = forward.map(|it| PortForward::new(it, proxy.as_deref(), &self.secrets)).transpose();
        let dialer = Dialer::new(Location {
            addresses,
            authority: field(&entry, "ca-cert"),
            public_name: field(&entry, "public-hostname"),
            forward: forward.map_err(unusable)?,
            proxy,
        });
        let transport = Arc::new(Websockets(dialer.map_err(unusable)?));
        let mut controller = Controller::new(name, transport, account);
        controller.remembered = self.remembered_models(&controller.name);
        Ok(controller)
    }

    /// Every address by which the controller is known. With no name, as for [`Self::controller`].
    pub fn addresses(&self, name: Option<&str>) -> Result<Vec<String>, Problem> {
        let Some(name) = name else {
            let list = self.variable("JUJU_CONTROLLER_ADDRESSES").unwrap_or_default();
            return Ok(list.split(',').map(|address| address.trim().into()).collect());
        };
        let entry = self.entry(name)?;
        let listed = ["api-endpoints", "unresolved-api-endpoints"].into_iter().flat_map(|key| entry[key].items());
        Ok(listed.chain([&entry["public-hostname"]]).filter_map(Value::as_str).map(Into::into).collect())
    }

    /// The name of the credential that `juju add-model` would take from the client's files.
    pub fn default_credential(&self, cloud: &str) -> Result<Option<String>, Problem> {
        let file = self.file("credentials.yaml")?;
        let entry = &file["credentials"][cloud];
        let names: Vec<_> = entry.entries().filter(|(_, it)| it.is_object()).map(|(name, _)| name.as_str()).collect();
        let only = names.first().copied().filter(|_| names.len() == 1);
        Ok(field(entry, "default-credential").or(only).map(Into::into))
    }

    pub fn charmhub(&self, url: &str) -> Charmhub {
        Charmhub { url: url.into(), proxy: self.proxy() }
    }

    fn proxy(&self) -> Option<Arc<Proxy>> {
        Proxy::of(|name| self.variable(name), &self.secrets).map(Arc::new)
    }

    fn entry(&self, name: &str) -> Result<Value, Problem> {
        let controllers = &self.file("controllers.yaml")?["controllers"];
        controllers.get(name).filter(|entry| !entry.is_null()).cloned().ok_or_else(|| {
            let known: Vec<&str> = controllers.entries().map(|(name, _)| name.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            Problem::error(format!("the Juju client knows no controller {name}")).hint(format!("it knows {known}"))
        })
    }

    /// The file is only a cache, so a damaged one is as good as none.
    fn remembered_models(&self, controller: &str) -> Vec<ModelEntry> {
        let entry = |(name, model): (&String, &Value)| {
            let ModelName { owner, name, .. } = ModelName::parse(name);
            ModelEntry { name, owner: owner.unwrap_or_default(), uuid: model["uuid"].text().into() }
        };
        self.file("models.yaml").unwrap_or_default()["controllers"][controller]["models"].entries().map(entry).collect()
    }

    /// What `juju` would log in with, and after that the password in the variables.
    fn saved_account(&self, controller: &str, entry: &Value) -> Result<Account, Problem> {
        let saved = &self.file("accounts.yaml")?["controllers"][controller];
        let user = field(saved, "user");
        let state = match user {
            Some(user) => format!("the login of {user} to the Juju controller {controller} has expired"),
            None => format!("you are not logged in to the Juju controller {controller}"),
        };
        let advice =
            |flags: &str, otherwise: &str| format!("{state}; run `juju login -c {controller}{flags}`{otherwise}");
        if entry["oidc-login"].is_true() || entry["oidc-login"] == "true" {
            let token = || field(saved, "access-token").map(|token| Credential::SessionToken(self.secret(token)));
            let credentials = Vec::from_iter(self.client_credentials().or_else(token)).into();
            let advice = advice("", ", or set JUJU_CLIENT_ID and JUJU_CLIENT_SECRET");
            return Ok(Account { credentials, advice, ..Account::default() });
        }
        let path = self.folder().unwrap_or_default().join("cookies").join(format!("{controller}.json"));
        let jar =
            |host: Option<&str>| Some(Jar { path: path.clone(), host: host?.into(), secrets: self.secrets.clone() });
        let named = self.variable("JUJU_USERNAME");
        let mut local_user = user.or(named.as_deref()).filter(|user| is_local(user)).map(String::from);
        let given = self.password(named.as_deref().or(user), self.variable("JUJU_PASSWORD").as_deref());
        let is_another = named.as_deref().zip(user).is_some_and(|(a, b)| without_domain(a) != without_domain(b));
        let credentials = match (self.password(user, field(saved, "password")), given) {
            (Some(stored), _) => vec![stored],
            // With an address beside them, the variables are meant for that controller in the first place.
            (None, Some(given)) if is_another && self.variable("JUJU_CONTROLLER_ADDRESSES").is_none() => {
                local_user = named;
                vec![given]
            }
            (None, given) => {
                let jar = jar(field(entry, "public-hostname").or(field(entry, "uuid"))).filter(|_| saved.is_object());
                jar.map(|jar| Credential::Cookies { user: local_user.clone(), jar }).into_iter().chain(given).collect()
            }
        };
        // With no user named, `juju login` asks an identity provider, and fails where there is none.
        let advice = match user.unwrap_or("USER") {
            user if is_local(user) => advice(&format!(" -u {user}"), ", or set JUJU_USERNAME and JUJU_PASSWORD"),
            _ => advice("", ""),
        };
        Ok(Account {
            credentials: credentials.into(),
            local_user,
            advice,
            after_redirect: jar(field(entry, "uuid")).map(|jar| Credential::Cookies { user: None, jar }),
            ..Account::default()
        })
    }

    /// What the Terraform provider would log in with.
    fn given_account(&self, address: &str) -> Account {
        let local_user = self.variable("JUJU_USERNAME");
        let password = self.password(local_user.as_deref(), self.variable("JUJU_PASSWORD").as_deref());
        let credentials = Vec::from_iter(password.or_else(|| self.client_credentials())).into();
        let advice = format!(
            "there is no login for the Juju controller at {address}; set JUJU_USERNAME and JUJU_PASSWORD, or for JAAS \
             JUJU_CLIENT_ID and JUJU_CLIENT_SECRET"
        );
        Account { credentials, local_user, advice, ..Account::default() }
    }

    fn password(&self, user: Option<&str>, password: Option<&str>) -> Option<Credential> {
        Some(Credential::Password { user: user?.into(), password: self.secret(password?) })
    }

    fn client_credentials(&self) -> Option<Credential> {
        let (id, secret) = self.variable("JUJU_CLIENT_ID").zip(self.variable("JUJU_CLIENT_SECRET"))?;
        Some(Credential::Client { id, secret: self.secret(&secret) })
    }

    fn secret(&self, value: &str) -> SecretString {
        self.secrets.add(value);
        value.into()
    }

    fn current_controller(&self) -> Result<String, Problem> {
        if let Some(name) = self.variable("JUJU_CONTROLLER") {
            return Ok(name);
        }
        match self.file("controllers.yaml")?["current-controller"].text() {
            "" => Err(Problem::not_configured("no Juju controller is configured").hint(
                "log in with `juju login`, or set JUJU_CONTROLLER_ADDRESSES, JUJU_USERNAME, JUJU_PASSWORD and \
                 JUJU_CA_CERT; to try the input without a controller, pass --simulate",
            )),
            name => Ok(name.to_owned()),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.variables)(name).filter(|value| !value.is_empty())
    }

    fn folder(&self) -> Option<PathBuf> {
        let under = |variable, path| self.variable(variable).map(|top| PathBuf::from(top).join(path));
        under("JUJU_DATA", "")
            .or_else(|| under("XDG_DATA_HOME", "juju"))
            .or_else(|| under("APPDATA", "Juju").filter(|_| cfg!(windows)))
            .or_else(|| under("HOME", ".local/share/juju"))
    }

    /// Null when there is no such file.
    fn file(&self, name: &str) -> Result<Value, Problem> {
        let Some(path) = self.folder().map(|folder| folder.join(name)).filter(|path| path.exists()) else {
            return Ok(Value::Null);
        };
        let (documents, problems) = orchestrate_input::documents(&orchestrate_input::load(&path)?, Scalars::AsWritten);
        match problems.into_iter().find(Problem::is_error) {
            Some(problem) => Err(problem.without_snippet()),
            None => Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default()),
        }
    }
}

fn field<'a>(entry: &'a Value, name: &str) -> Option<&'a str> {
    entry[name].as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn chosen(variables: &[(&str, &str)], target: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let models = "controllers: {one: {current-model: admin/first}, two: {current-model: bob/second}}";
        std::fs::write(folder.path().join("models.yaml"), models).unwrap();
        std::fs::write(folder.path().join("controllers.yaml"), "current-controller: one").unwrap();
        let mut all = HashMap::from([("JUJU_DATA".to_owned(), folder.path().display().to_string())]);
        all.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        let variables = Box::new(move |name: &str| all.get(name).cloned());
        match (Configuration { variables, secrets: Secrets::default() }).complete(ModelName::parse(target)) {
            Ok(ModelName { controller, owner, name }) => {
                format!("{}:{}/{name}", controller.unwrap_or_default(), owner.unwrap_or_default())
            }
            Err(problem) => problem.message,
        }
    }

    #[test]
    fn the_target_wins_over_variables_and_those_over_files() {
        assert_eq!(chosen(&[], ""), "one:admin/first");
        assert_eq!(chosen(&[], "two:"), "two:bob/second");
        assert_eq!(chosen(&[("JUJU_CONTROLLER", "two")], ""), "two:bob/second");
        assert_eq!(chosen(&[("JUJU_MODEL", "two:x")], ""), "two:/x");
        assert_eq!(chosen(&[("JUJU_MODEL", "two:x")], "eve/y"), "one:eve/y");
        assert_eq!(chosen(&[("JUJU_CONTROLLER_ADDRESSES", "h:1")], "y"), ":/y");
        assert_eq!(chosen(&[("JUJU_CONTROLLER_ADDRESSES", "h:1")], ""), "no Juju model is selected");
    }
}
