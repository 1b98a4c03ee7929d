//! A plan in the languages of Graphviz and Mermaid. Nodes are numbered, so an id is only ever a label.

use orchestrate_core::{Action, Plan, Secrets, Step};

use super::{Cleaner, arrows};

/// Each action's fill and outline.
const COLOURS: [(Action, &str, &str); 5] = [
    (Action::Apply, "#eef4ff", "#5b7fc7"),
    (Action::Delete, "#ffe9e7", "#c9302c"),
    (Action::Keep, "#fff6dc", "#b58900"),
    (Action::Wait, "#ffffff", "#8a93a3"),
    (Action::Group, "#f1f2f4", "#8a93a3"),
];

pub fn dot(plan: &Plan, secrets: &Secrets) -> String {
    let cleaner = Cleaner::new(secrets);
    // Graphviz reads entities and backslash sequences even in a quoted string.
    let quote = |text: &str| {
        cleaner.plain(text).replace('\\', r"\\").replace('&', "&amp;").replace('"', r#"\""#).replace('\n', r"\n")
    };
    let mut lines = vec![
        "digraph plan {".to_owned(),
        "  rankdir=LR;".into(),
        r#"  node [shape=box, style="filled,rounded", fontname="sans-serif", fontsize=11];"#.into(),
        r##"  edge [fontname="sans-serif", fontsize=9, color="#8a93a3"];"##.into(),
    ];
    for (index, step) in plan.steps.iter().enumerate() {
        let (_, fill, outline) = COLOURS.iter().find(|(action, ..)| *action == step.action).unwrap_or(&COLOURS[0]);
        let shape = if step.action == Action::Group { ", shape=ellipse" } else { "" };
        lines.push(format!(
            r#"  s{index} [label="{}", fillcolor="{fill}", color="{outline}"{shape}];"#,
            quote(&label(step))
        ));
    }
    for arrow in arrows(plan) {
        let (from, to, why) = (arrow.link.step, arrow.waiting, &arrow.link.why);
        // Graphviz expands a tooltip's escapes twice, so a backslash cannot be made safe there.
        let tooltip = quote(&cleaner.plain(&format!("{} [{}]", why.reason, why.rule)).replace('\\', "\u{29f5}"));
        let style = if arrow.holds_readiness { ", style=dashed, constraint=false" } else { "" };
        lines.push(format!(
            r#"  s{from} -> s{to} [label="{}", tooltip="{tooltip}"{style}];"#,
            quote(&arrow.label(plan))
        ));
    }
    lines.push("}".into());
    lines.join("\n")
}

pub fn mermaid(plan: &Plan, secrets: &Secrets) -> String {
    let cleaner = Cleaner::new(secrets);
    let quote = |text: &str| cleaner.plain(text).chars().map(mermaid_character).collect::<String>();
    let mut lines = vec!["flowchart LR".to_owned()];
    for (index, step) in plan.steps.iter().enumerate() {
        let (open, close) = if step.action == Action::Group { ("([", "])") } else { ("[", "]") };
        lines.push(format!(r#"  s{index}{open}"{}"{close}:::{}"#, quote(&label(step)), step.action.name()));
    }
    for arrow in arrows(plan) {
        let line = if arrow.holds_readiness { "-.->" } else { "-->" };
        let label =
            Some(arrow.label(plan)).filter(|label| !label.is_empty()).map(|label| format!(r#"|"{}"|"#, quote(&label)));
        lines.push(format!("  s{} {line}{} s{}", arrow.link.step, label.unwrap_or_default(), arrow.waiting));
    }
    for (action, fill, outline) in
        COLOURS.iter().filter(|(action, ..)| plan.steps.iter().any(|it| it.action == *action))
    {
        lines.push(format!("  classDef {} fill:{fill},stroke:{outline},color:#1c2330", action.name()));
    }
    lines.join("\n")
}

/// A label is read as Markdown and as HTML, so only the plainest characters stand for themselves.
fn mermaid_character(character: char) -> String {
    if character.is_alphanumeric() || " -./()".contains(character) {
        character.into()
    } else {
        format!("#{};", u32::from(character))
    }
}

/// Colour alone must not be what marks a deletion.
fn label(step: &Step) -> String {
    match step.action {
        Action::Apply | Action::Group => step.id.clone(),
        Action::Delete => format!("DELETE {}", step.id),
        action => format!("{} {}", action.name(), step.id),
    }
}
