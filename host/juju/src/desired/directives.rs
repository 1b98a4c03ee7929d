//! Juju's small languages: constraints, storage and device directives, and bases.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

/// As the controller takes them: sizes in MiB, and `tags`, `spaces` and `zones` as lists.
pub type Constraints = serde_json::Map<String, Value>;

const CONSTRAINTS: [&str; 15] = [
    "allocate-public-ip",
    "arch",
    "container",
    "cores",
    "cpu-power",
    "image-id",
    "instance-role",
    "instance-type",
    "mem",
    "root-disk",
    "root-disk-source",
    "spaces",
    "tags",
    "virt-type",
    "zones",
];

const SERIES: [(&str, &str); 26] = [
    ("precise", "ubuntu@12.04"),
    ("trusty", "ubuntu@14.04"),
    ("xenial", "ubuntu@16.04"),
    ("yakkety", "ubuntu@16.10"),
    ("zesty", "ubuntu@17.04"),
    ("artful", "ubuntu@17.10"),
    ("bionic", "ubuntu@18.04"),
    ("cosmic", "ubuntu@18.10"),
    ("disco", "ubuntu@19.04"),
    ("eoan", "ubuntu@19.10"),
    ("focal", "ubuntu@20.04"),
    ("groovy", "ubuntu@20.10"),
    ("hirsute", "ubuntu@21.04"),
    ("impish", "ubuntu@21.10"),
    ("jammy", "ubuntu@22.04"),
    ("kinetic", "ubuntu@22.10"),
    ("lunar", "ubuntu@23.04"),
    ("mantic", "ubuntu@23.10"),
    ("noble", "ubuntu@24.04"),
    ("oracular", "ubuntu@24.10"),
    ("plucky", "ubuntu@25.04"),
    ("questing", "ubuntu@25.10"),
    ("resolute", "ubuntu@26.04"),
    ("centos7", "centos@7"),
    ("centos8", "centos@8"),
    ("centos9", "centos@9"),
];

pub fn base_of_series(series: &str) -> Result<String, String> {
    let known = SERIES.iter().find(|(name, _)| *name == series);
    known.map(|(_, base)| (*base).to_owned()).ok_or_else(|| format!("`{series}` is not a series that Juju knows"))
}

pub fn series_of_base(base: &str) -> Option<&'static str> {
    let base = base.split('/').next()?;
    SERIES.iter().find(|(_, known)| *known == base).map(|(series, _)| *series)
}

/// Checks `OS@VERSION[/RISK]`, and drops the default risk so that equal bases are equal text.
pub fn parse_base(text: &str) -> Result<String, String> {
    match text.split_once('@') {
        Some((os, version)) if !os.is_empty() && !version.is_empty() && !text.contains(char::is_whitespace) => {
            Ok(format!("{}@{}", os.to_lowercase(), version.strip_suffix("/stable").unwrap_or(version)))
        }
        _ => Err(format!("`{text}` is not a base, such as `ubuntu@24.04`")),
    }
}

/// Reads `mem=4G cores=2`. A backslash keeps a space inside a value.
pub fn parse_constraints(text: &str) -> Result<Constraints, String> {
    let mut constraints = Constraints::new();
    for word in text.replace("\\ ", "\0").split_whitespace() {
        let word = word.replace('\0', " ");
        let (name, value) = word.split_once('=').ok_or_else(|| format!("the constraint `{word}` has no `=`"))?;
        let name = if name == "cpu-cores" { "cores" } else { name };
        if !CONSTRAINTS.contains(&name) {
            return Err(format!("`{name}` is not a constraint; Juju has {}", CONSTRAINTS.join(", ")));
        }
        let value =
            constraint(name, value).ok_or_else(|| format!("`{value}` is no value for the constraint {name}"))?;
        if constraints.insert(name.to_owned(), value).is_some() {
            return Err(format!("the constraint {name} is set twice"));
        }
    }
    Ok(constraints)
}

fn constraint(name: &str, value: &str) -> Option<Value> {
    Some(match name {
        "cores" | "cpu-power" | "mem" | "root-disk" if value.is_empty() => 0.into(),
        "cores" | "cpu-power" => value.parse::<u64>().ok()?.into(),
        "mem" | "root-disk" => mebibytes(value)?.into(),
        "tags" | "spaces" | "zones" => value.split(',').filter(|item| !item.is_empty()).collect(),
        "allocate-public-ip" => value.to_lowercase().parse::<bool>().ok()?.into(),
        _ => value.into(),
    })
}

/// `512`, `4G`, `1.5TiB`: a bare number is in MiB, and every suffix is binary.
fn mebibytes(text: &str) -> Option<u64> {
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = suffix.strip_suffix("iB").or_else(|| suffix.strip_suffix('B')).unwrap_or(suffix);
    let power =
        if suffix.is_empty() { 0 } else { ["M", "G", "T", "P", "E"].iter().position(|known| *known == unit)? };
    let size = number.parse::<f64>().ok()? * (1u64 << (10 * power)) as f64;
    (size < i64::MAX as f64).then(|| size.ceil() as u64)
}

/// `[POOL,][COUNT,][SIZE]`, in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    #[serde(skip_serializing_if = "is_default")]
    pub pool: Option<String>,
    /// In MiB.
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<u64>,
    pub count: u64,
}

impl FromStr for Storage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a storage directive, such as `ebs,2,10G`");
        let (mut pool, mut size, mut count) = (None, None, None);
        for field in text.split(',').map(str::trim).filter(|field| !field.is_empty()) {
            let repeated = if field.starts_with(|c: char| c.is_ascii_alphabetic()) {
                pool.replace(field.to_owned()).is_some()
            } else if let Ok(number) = field.parse::<u64>() {
                count.replace(number).is_some()
            } else {
                size.replace(mebibytes(field).ok_or_else(invalid)?).is_some()
            };
            if repeated {
                return Err(invalid());
            }
        }
        if pool.is_none() && size.is_none() && count.is_none() {
            return Err(invalid());
        }
        Ok(Self { pool, size, count: count.unwrap_or(1) })
    }
}

/// `[COUNT,]TYPE[,KEY=VALUE;...]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    #[serde(rename = "type")]
    pub kind: String,
    pub count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a device directive, such as `1,nvidia.com/gpu`");
        let (count, kind, attributes) = match text.split(',').collect::<Vec<_>>()[..] {
            [kind] => ("1", kind, ""),
            [count, kind] => (count, kind, ""),
            [count, kind, attributes] => (count, kind, attributes),
            _ => return Err(invalid()),
        };
        let count = count.parse().ok().filter(|count| *count > 0 && !kind.is_empty()).ok_or_else(invalid)?;
        let pairs = attributes.split(';').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())));
        Ok(Self { kind: kind.to_owned(), count, attributes: pairs.collect::<Option<_>>().ok_or_else(invalid)? })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn constraints_take_the_controllers_shape() {
        let parsed = parse_constraints(r"mem=1.5G cpu-cores=2  tags=a,b\ c root-disk=512 arch=amd64").unwrap();
        let expected = json!({"mem": 1536, "cores": 2, "tags": ["a", "b c"], "root-disk": 512, "arch": "amd64"});
        assert_eq!(Value::from(parsed), expected);
    }

    #[test]
    fn bad_constraints_are_named() {
        for (text, word) in [("ram=4G", "ram"), ("mem=lots", "lots"), ("mem", "no `=`"), ("mem=1 mem=2", "twice")] {
            assert!(parse_constraints(text).unwrap_err().contains(word), "{text}");
        }
    }

    #[test]
    fn storage_fields_come_in_any_order() {
        let expected = Storage { pool: Some("ebs".into()), size: Some(4096), count: 2 };
        assert_eq!("ebs,2,4G".parse(), Ok(expected.clone()));
        assert_eq!("4GiB,ebs,2".parse(), Ok(expected));
        assert_eq!("10M".parse(), Ok(Storage { pool: None, size: Some(10), count: 1 }));
        assert!("1G,2G".parse::<Storage>().is_err());
    }
}
