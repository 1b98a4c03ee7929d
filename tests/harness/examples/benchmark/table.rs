//! Times commands, and prints the medians.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Outcome;

#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    pub(crate) seconds: f64,
    pub(crate) requests: Option<usize>,
    pub(crate) writes: Option<usize>,
    pub(crate) peak_mebibytes: Option<usize>,
}

/// Ratios are to the first row.
pub(crate) struct Table {
    title: String,
    rows: Vec<(String, Vec<Sample>)>,
}

impl Table {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, row: &str, sample: Sample) {
        match self.rows.iter_mut().find(|(name, _)| name == row) {
            Some((_, samples)) => samples.push(sample),
            None => self.rows.push((row.into(), vec![sample])),
        }
    }

    pub(crate) fn print(&self) {
        println!(
            "\n| {} | median | range | ratio | requests | writes | peak MiB |\n|{}",
            self.title,
            " --- |".repeat(7)
        );
        let mut base = None;
        for (name, samples) in &self.rows {
            let seconds = |share| percentile(samples.iter().map(|sample| sample.seconds), share).unwrap_or_default();
            let count = |field: fn(&Sample) -> Option<usize>| {
                percentile(samples.iter().filter_map(field), 0.5).map(|count| count.to_string()).unwrap_or_default()
            };
            let (median, least, most) = (seconds(0.5), seconds(0.0), seconds(1.0));
            let ratio = median / *base.get_or_insert(median);
            let counts = [count(|it| it.requests), count(|it| it.writes), count(|it| it.peak_mebibytes)].join(" | ");
            println!("| {name} | {median:.3} s | {least:.3} to {most:.3} | {ratio:.2} | {counts} |");
        }
    }
}

/// By nearest rank.
pub(crate) fn percentile<T: PartialOrd + Copy>(values: impl Iterator<Item = T>, share: f64) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values.get(((values.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied()
}

/// Runs a command that must succeed. Its results go to `output`.
pub(crate) fn time(mut command: Command, output: Stdio) -> Outcome<Sample> {
    let mut errors = tempfile::tempfile()?;
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).stdout(output).stderr(errors.try_clone()?).spawn()?;
    let id = child.id();
    let memory = std::thread::spawn(move || peak_memory(id));
    let status = child.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    if !status.success() {
        let mut text = String::new();
        std::io::Seek::rewind(&mut errors)?;
        errors.read_to_string(&mut text)?;
        let lines: Vec<_> = text.lines().collect();
        return Err(format!(
            "{command:?} ended with {status}:\n{}",
            lines[lines.len().saturating_sub(20)..].join("\n")
        )
        .into());
    }
    Ok(Sample { seconds, peak_mebibytes: memory.join().ok().flatten().filter(|_| seconds > 0.2), ..Sample::default() })
}

/// Linux's high-water mark, as last seen before the process ended.
fn peak_memory(process: u32) -> Option<usize> {
    let read = || {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(line.split_whitespace().next()?.parse::<usize>().ok()? / 1024)
    };
    std::iter::from_fn(read).inspect(|_| std::thread::sleep(Duration::from_millis(20))).last()
}
