//! What is masked, and what stays readable. In the samples, «this» is what must be masked.

mod bodies;
mod copies;
mod texts;

use orchestrate_core::MASK;

/// A sample as it is given, and as it is to be shown.
fn given_and_shown(sample: &str) -> (String, String) {
    let pieces = sample.split(['«', '»']).enumerate();
    (sample.replace(['«', '»'], ""), pieces.map(|(index, piece)| if index % 2 == 1 { MASK } else { piece }).collect())
}

#[track_caller]
fn assert_masked(samples: &[&str], mask: impl Fn(&str) -> String) {
    let fault = |sample: &&str| {
        let (given, shown) = given_and_shown(sample);
        let masked = mask(&given);
        (masked != shown).then(|| format!("wanted {shown:?}\n   got {masked:?}"))
    };
    let faults: Vec<_> = samples.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
