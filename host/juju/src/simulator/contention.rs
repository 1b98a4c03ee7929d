//! Writes that overlap on 3.6, where MongoDB aborts the later of two transactions that touch one record.
//!
//! Juju builds most transactions anew and tries again, so only those that add a unit or a machine fail.

use std::time::Duration;

use serde_json::Value;

use super::model::Model;
use crate::client::Lenient;

/// The model's list of its machines and applications.
const ENTITIES: &str = "";

pub(super) struct Write {
    /// The names of applications, and [`ENTITIES`].
    records: Vec<String>,
    /// It fails if its first record is being written.
    fragile: bool,
    /// In multiples of the usual time.
    length: u32,
}

impl Write {
    /// None for a call that touches nothing which others do.
    pub fn of(method: &str, params: &Value) -> Option<Self> {
        let application = || params["application"].text().to_owned();
        let tagged = |list: &str, key: &str| params[list].items().iter().map(|it| it[key].text().to_owned()).collect();
        let of_unit = |tag: String| Some(tag.strip_prefix("unit-")?.rsplit_once('-')?.0.to_owned());
        let of_end = |end: &Value| end.text().split(':').next().unwrap_or_default().to_owned();
        let records = match method {
            "AddUnits" if params["placement"][0]["scope"] == "#" => vec![application()],
            "AddUnits" => vec![application(), ENTITIES.into()],
            "AddMachines" | "Deploy" | "DeployFromRepository" | "DestroyApplication" => vec![ENTITIES.into()],
            "AddRelation" | "DestroyRelation" => params["endpoints"].items().iter().map(of_end).collect(),
            "SetCharm" | "Expose" | "Unexpose" => vec![application()],
            "DestroyUnit" => {
                let tags: Vec<String> = tagged("units", "unit-tag");
                tags.into_iter().filter_map(of_unit).collect()
            }
            _ => return None,
        };
        let length = if method == "DeployFromRepository" { 2 } else { 1 };
        Some(Self { records, fragile: matches!(method, "AddUnits" | "AddMachines"), length })
    }

    /// Returns how long it takes, or None if it has lost.
    pub fn begin(self, model: &mut Model) -> Option<Duration> {
        let (now, length) = (model.clock.now, model.timing().write * self.length);
        model.writing.retain(|_, until| *until > now);
        if self.fragile && model.writing.contains_key(&self.records[0]) {
            return None;
        }
        for record in self.records {
            let until = model.writing.entry(record).or_default();
            *until = (now + length).max(*until);
        }
        Some(length)
    }
}
