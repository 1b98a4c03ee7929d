//! The choices that make one version of an object. Each has a name, and most stay as they were in the version before.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Dice {
    pub seed: u64,
    pub version: u64,
    /// A person's edit of that version, in which some choices are made anew.
    pub by_hand: bool,
}

impl Dice {
    fn draw(self, name: &str, salt: u64, below: usize) -> usize {
        let hash = name.bytes().fold(self.seed, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        StdRng::seed_from_u64(hash.wrapping_add(salt)).random_range(0..below)
    }

    /// A choice that is the same in every version.
    pub fn fixed(self, name: &str, below: usize) -> usize {
        self.draw(name, 0, below)
    }

    /// A choice that is made anew for each version.
    pub fn fresh(self, name: &str, below: usize) -> usize {
        self.draw(name, 100 + self.version, below)
    }

    pub fn roll(self, name: &str, below: usize) -> usize {
        if self.by_hand && self.draw(name, 200 + self.version, 5) == 0 {
            return self.draw(name, 300 + self.version, below);
        }
        // Some versions are as the one before, some differ in a choice or two, and some in many.
        let is_made_anew = |&version: &u64| {
            let percent = [0, 5, 15, 50][Self { version, ..self }.fresh("pace", 4)];
            self.draw(name, 400 + version, 100) < percent
        };
        self.draw(name, 500 + (1..=self.version).rfind(is_made_anew).unwrap_or(0), below)
    }

    /// For the choices that only the file makes.
    pub fn in_file(self) -> Self {
        Self { by_hand: false, ..self }
    }

    /// One of the items of a list.
    pub fn one(self, name: &str, choices: Value) -> Value {
        choices[self.roll(name, choices.as_array().unwrap().len())].clone()
    }

    /// Sets a field to one of `choices`, or to null, or leaves it out.
    pub fn maybe(self, parent: &mut Value, key: &str, choices: Value) {
        match self.roll(&format!("has {key}"), 10) {
            0..5 => parent[key] = self.one(key, choices),
            5 => parent[key] = Value::Null,
            _ => {}
        }
    }

    /// Some of the items of a list, in one of two orders.
    pub fn some(self, name: &str, choices: Value) -> Vec<Value> {
        let items = choices.as_array().unwrap().iter().enumerate();
        let mut chosen: Vec<_> =
            items.filter(|(index, _)| self.roll(&format!("{name} {index}"), 2) == 0).map(|it| it.1.clone()).collect();
        if self.roll(&format!("order of {name}"), 4) == 0 {
            chosen.reverse();
        }
        chosen
    }
}
