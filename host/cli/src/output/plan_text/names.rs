//! Several ids in little room, as `Service/shop/{cart, till}`.

/// As many of `ids` as fit in `room`, and the number of the others.
pub(super) fn some(ids: &[String], room: usize) -> String {
    if let [id] = ids {
        return id.clone();
    }
    let (prefix, names) = split(ids);
    format!("{prefix}{{{}}}", first_few(&names, room.saturating_sub(width(prefix) + 2)))
}

/// Each of `ids`, sorted, in as many lines as that takes.
pub(super) fn all(ids: &[String], room: usize) -> Vec<String> {
    if let [id] = ids {
        return vec![id.clone()];
    }
    let (prefix, names) = split(ids);
    let mut names: Vec<_> = names.into_iter().map(String::from).collect();
    names.sort();
    names[0] = format!("{prefix}{{{}", names[0]);
    names[ids.len() - 1].push('}');
    wrap(&names, room)
}

/// `a, b and 3 more`. The first is there even if it does not fit.
pub(crate) fn first_few(names: &[impl AsRef<str>], room: usize) -> String {
    let more =
        |named: usize| if named < names.len() { format!(" and {} more", names.len() - named) } else { "".into() };
    let (mut text, mut named) = (String::new(), 0);
    for name in names.iter().map(AsRef::as_ref) {
        if named > 0 && width(&text) + 2 + width(name) + more(named + 1).len() > room {
            break;
        }
        text.extend([if named > 0 { ", " } else { "" }, name]);
        named += 1;
    }
    text + &more(named)
}

/// A list with commas, whose further lines are indented.
pub(super) fn wrap(items: &[String], room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if width(line) + 3 + width(item) <= room => line.extend([", ", item]),
            Some(line) => {
                line.push(',');
                lines.push(format!("  {item}"));
            }
            None => lines.push(item.clone()),
        }
    }
    lines
}

pub(super) fn width(text: &str) -> usize {
    text.chars().count()
}

/// The whole words that all begin with, and the rest of each.
fn split(ids: &[String]) -> (&str, Vec<&str>) {
    let first = &ids[0];
    let shared = |id: &String| first.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count();
    let shared = &first.as_bytes()[..ids.iter().map(shared).min().unwrap_or(0)];
    // `cert-{manager, manager-webhook}` would cut a name in two.
    let ends: &[u8] = if ids.iter().any(|id| id.len() == shared.len()) { b"/" } else { b"/-" };
    let end = shared.iter().rposition(|byte| ends.contains(byte)).map_or(0, |at| at + 1);
    (&first[..end], ids.iter().map(|id| &id[end..]).collect())
}
