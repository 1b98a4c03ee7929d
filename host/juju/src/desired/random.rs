//! The values of Terraform's `random` provider that are text.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::is_default;

/// How to draw a value. It is drawn again when `shape` or `keepers` changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Random {
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keepers: BTreeMap<String, String>,
    /// What Terraform has drawn, by its state. It serves in place of a new value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drawn: Drawn,
    /// What Terraform's `moved` blocks say that it was called before, the latest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_names: Vec<String>,
}

/// One value in each of its spellings, by the name of Terraform's attribute.
pub type Drawn = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// No set of characters is empty. `least` has some, each with how many of them the text must have.
    Text {
        length: usize,
        alphabet: String,
        least: Vec<(String, usize)>,
    },
    Bytes(usize),
    Uuid,
}

/// Gives a number below the one that it is given.
pub(crate) type Dice<'a> = &'a mut dyn FnMut(usize) -> usize;

pub(crate) fn shuffle<T>(items: &mut [T], below: Dice) {
    (1..items.len()).rev().for_each(|last| items.swap(last, below(last + 1)));
}

impl Shape {
    pub(crate) fn attributes(&self) -> &'static [&'static str] {
        match self {
            Self::Text { .. } | Self::Uuid => &["result"],
            Self::Bytes(_) => &["b64_std", "b64_url", "dec", "hex"],
        }
    }

    pub(crate) fn draw(&self, below: Dice) -> Drawn {
        let spellings = match self {
            Self::Text { length, alphabet, least } => {
                let mut text = Vec::new();
                for (characters, count) in least.iter().map(|(set, count)| (set, *count)).chain([(alphabet, *length)]) {
                    let (characters, count) = (Vec::from_iter(characters.chars()), count.min(length - text.len()));
                    text.extend((0..count).map(|_| characters[below(characters.len())]));
                }
                shuffle(&mut text, below);
                vec![text.into_iter().collect()]
            }
            Self::Bytes(length) => {
                let bytes: Vec<u8> = (0..*length).map(|_| below(256) as u8).collect();
                vec![
                    BASE64_STANDARD.encode(&bytes),
                    BASE64_URL_SAFE_NO_PAD.encode(&bytes),
                    decimal(&bytes),
                    hex(&bytes),
                ]
            }
            Self::Uuid => {
                let mut bytes: [u8; 16] = std::array::from_fn(|_| below(256) as u8);
                (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
                vec![[0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex(&bytes[range])).join("-")]
            }
        };
        self.attributes().iter().map(|name| (*name).to_owned()).zip(spellings).collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The bytes as one number, the most significant first.
fn decimal(bytes: &[u8]) -> String {
    let mut digits = vec![0u32];
    for byte in bytes {
        let mut carry = u32::from(*byte);
        for digit in &mut digits {
            carry += *digit * 256;
            (*digit, carry) = (carry % 10, carry / 10);
        }
        while carry > 0 {
            digits.push(carry % 10);
            carry /= 10;
        }
    }
    digits.iter().rev().map(u32::to_string).collect()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn draw(shape: &Shape, seed: u64) -> Drawn {
        let mut random = StdRng::seed_from_u64(seed);
        shape.draw(&mut |bound| random.random_range(0..bound))
    }

    #[test]
    fn a_text_has_its_length_and_the_least_of_each_set() {
        let shape = Shape::Text { length: 9, alphabet: "ab".into(), least: vec![("01".into(), 2), ("é".into(), 1)] };
        for seed in 0..50 {
            let text = &draw(&shape, seed)["result"];
            let count = |set: &str| text.chars().filter(|it| set.contains(*it)).count();
            assert_eq!([count("ab"), count("01"), count("é")], [6, 2, 1], "{text}");
        }
    }

    #[test]
    fn all_spellings_are_of_the_same_bytes() {
        let drawn = draw(&Shape::Bytes(12), 1);
        assert_eq!(u128::from_str_radix(&drawn["hex"], 16).unwrap().to_string(), drawn["dec"]);
        assert_eq!(hex(&BASE64_STANDARD.decode(&drawn["b64_std"]).unwrap()), drawn["hex"]);
    }
}
