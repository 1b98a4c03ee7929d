//! Fills in an input's outputs with what the backends have chosen.

use std::collections::BTreeMap;

use futures::future::join_all;
use orchestrate_core::Problem;
use orchestrate_core::output::{LateValue, Output};

use crate::Session;

impl Session {
    /// What a backend does not have yet stays as it is.
    pub async fn resolve_outputs(&self, outputs: &mut [(String, Output)]) -> Result<(), Problem> {
        let mut values = BTreeMap::new();
        for (_, output) in outputs.iter_mut() {
            output.resolve(&mut |late| values.entry(late.clone()).or_insert(None).clone());
        }
        let ask = async |late: &LateValue| match self.sites.get(&late.target).and_then(|site| site.backend.as_ref()) {
            Some(backend) => backend.late_value(&late.query).await,
            None => Ok(None),
        };
        let answers = join_all(values.keys().map(ask)).await;
        for ((late, value), answer) in values.iter_mut().zip(answers) {
            let unread = |error| Problem::error(format!("cannot read {}: {error}", late.description));
            *value = answer.map_err(|error| unread(error.message))?;
        }
        outputs.iter_mut().for_each(|(_, output)| output.resolve(&mut |late| values.get(late)?.clone()));
        Ok(())
    }
}
