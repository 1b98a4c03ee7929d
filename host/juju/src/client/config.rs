//! Which controller and model a name stands for, by the Juju client's files or the Terraform provider's variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::{Problem, Secrets};
use orchestrate_input::Scalars;
use secrecy::SecretString;
use serde_json::Value;

use super::{Controller, Lenient, ModelEntry, Websockets};

pub(super) const PASSWORD_HINT: &str = "orchestrate logs in with a password only: set JUJU_USERNAME and \
    JUJU_PASSWORD to those of a local user of the controller (see `juju add-user` and `juju change-user-password`)";

pub(crate) struct Account {
    pub user: String,
    pub password: SecretString,
}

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
    secrets: Secrets,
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
        let (name, addresses, authority, account) = match name {
            Some(name) => {
                let controllers = self.file("controllers.yaml")?;
                let entry = &controllers["controllers"][name];
                check_entry(name, entry, &controllers)?;
                let addresses = entry["api-endpoints"].items().iter().map(|address| address.text().into()).collect();
                let authority = entry["ca-cert"].as_str().filter(|pem| !pem.is_empty()).map(String::from);
                (name.to_owned(), addresses, authority, self.file("accounts.yaml")?["controllers"][name].clone())
            }
            None => {
                let list = self.variable("JUJU_CONTROLLER_ADDRESSES").unwrap_or_default();
                let addresses: Vec<String> = list.split(',').map(|address| address.trim().into()).collect();
                (addresses[0].clone(), addresses, self.variable("JUJU_CA_CERT"), Value::Null)
            }
        };
        let account = self.account(&name, &account)?;
        let transport = Websockets::new(addresses, authority.as_deref())
            .map_err(|cause| Problem::error(format!("cannot use the Juju controller {name}: {cause}")))?;
        let mut controller = Controller::new(name, Arc::new(transport), account);
        controller.remembered = self.remembered_models(&controller.name);
        Ok(controller)
    }

    /// Every address by which the controller is known. With no name, as for [`Self::controller`].
    pub fn addresses(&self, name: Option<&str>) -> Result<Vec<String>, Problem> {
        let Some(name) = name else {
            return Ok(self
                .variable("JUJU_CONTROLLER_ADDRESSES")
                .unwrap_or_default()
                .split(',')
                .map(Into::into)
                .collect());
        };
        let controllers = self.file("controllers.yaml")?;
        let entry = &controllers["controllers"][name];
        check_entry(name, entry, &controllers)?;
        let listed = ["api-endpoints", "unresolved-api-endpoints"].into_iter().flat_map(|key| entry[key].items());
        Ok(listed.chain([&entry["public-hostname"]]).filter_map(Value::as_str).map(Into::into).collect())
    }

    /// The file is only a cache, so a damaged one is as good as none.
    fn remembered_models(&self, controller: &str) -> Vec<ModelEntry> {
        let entry = |(name, model): (&String, &Value)| {
            let ModelName { owner, name, .. } = ModelName::parse(name);
            ModelEntry { name, owner: owner.unwrap_or_default(), uuid: model["uuid"].text().into() }
        };
        self.file("models.yaml").unwrap_or_default()["controllers"][controller]["models"].entries().map(entry).collect()
    }

    fn account(&self, controller: &str, saved: &Value) -> Result<Account, Problem> {
        let field = |name: &str| saved[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        // The variables stand in for a missing password, and never replace one that `juju` would use.
        let given = || self.variable("JUJU_USERNAME").or_else(|| field("user")).zip(self.variable("JUJU_PASSWORD"));
        let (user, password) = field("user").zip(field("password")).or_else(given).ok_or_else(|| {
            Problem::error(format!("there is no user with a password for the Juju controller {controller}"))
                .hint(PASSWORD_HINT)
        })?;
        self.secrets.add(&password);
        Ok(Account { user, password: password.into() })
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

fn check_entry(name: &str, entry: &Value, controllers: &Value) -> Result<(), Problem> {
    if entry.is_null() {
        let known: Vec<&str> = controllers["controllers"].entries().map(|(name, _)| name.as_str()).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(
            Problem::error(format!("the Juju client knows no controller {name}")).hint(format!("it knows {known}"))
        );
    }
    if entry["proxy-config"].is_object() && entry["api-endpoints"].items().is_empty() {
        return Err(Problem::error(format!("the Juju controller {name} is reached only through Kubernetes"))
            .hint("forward its port 17070 with kubectl, and set JUJU_CONTROLLER_ADDRESSES and JUJU_CA_CERT"));
    }
    Ok(())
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
