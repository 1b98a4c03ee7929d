//! `yamlencode`, in Terraform's layout, so that an option which Terraform has set does not show as changed.

use crate::{Data, Result, TextBuilder, Value};

/// Terraform folds a quoted string at the first space beyond this column.
const WIDTH: usize = 80;

pub(super) fn encode(value: &Value) -> Result<Value> {
    let mut writer = Writer { text: TextBuilder::default(), column: 0 };
    writer.node(value, 0)?;
    writer.line(0);
    if matches!(value.data, Data::Null | Data::Bool(_) | Data::Number(_)) {
        writer.write("...\n");
    }
    Ok(writer.text.finish())
}

struct Writer {
    text: TextBuilder,
    column: usize,
}

impl Writer {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column = text.chars().fold(self.column, |column, c| if c == '\n' { 0 } else { column + 1 });
    }

    /// Goes to a line that is empty but for its indentation.
    fn line(&mut self, indent: usize) {
        self.write(if self.column > 0 { "\n" } else { "" });
        self.write(&" ".repeat(indent));
    }

    /// Writes `value` from here on, with its further lines at `indent`.
    fn node(&mut self, value: &Value, indent: usize) -> Result<()> {
        match &value.known()?.data {
            Data::Null => self.write("null"),
            Data::Text(text) if is_block(text) => self.block(text, indent.max(2)),
            Data::Text(text) => self.quoted(text, Some(indent.max(2))),
            Data::Late(_) => {
                self.write("\"");
                self.text.push(&value.map_text(|text, _, _| text.chars().map(escaped).collect())?)?;
                self.write("\"");
            }
            Data::Map(entries) if entries.is_empty() => self.write("{}"),
            Data::List(items) | Data::Set(items) if items.is_empty() => self.write("[]"),
            Data::Map(entries) => {
                for (index, (key, item)) in entries.iter().enumerate() {
                    if index > 0 {
                        self.line(indent);
                    }
                    self.entry(key, item, indent)?;
                }
            }
            Data::List(_) | Data::Set(_) => {
                for (index, item) in value.items()?.iter().enumerate() {
                    if index > 0 {
                        self.line(indent);
                    }
                    self.write("- ");
                    self.node(item, indent + 2)?;
                }
            }
            _ => self.write(&value.text()?),
        }
        // An empty value checks the size so far.
        self.text.push(&"".into())
    }

    fn entry(&mut self, key: &str, item: &Value, indent: usize) -> Result<()> {
        self.quoted(key, None);
        self.write(":");
        let inner = if item.is_sequence() { indent } else { indent + 2 };
        match &item.data {
            Data::Map(entries) if !entries.is_empty() => self.line(inner),
            Data::List(items) | Data::Set(items) if !items.is_empty() => self.line(inner),
            _ => self.write(" "),
        }
        self.node(item, inner)
    }

    fn quoted(&mut self, text: &str, fold_to: Option<usize>) {
        let characters: Vec<char> = text.chars().collect();
        self.write("\"");
        for (index, c) in characters.iter().enumerate() {
            let is_gap = *c == ' ' && index > 0 && index + 1 < characters.len() && characters[index - 1] != ' ';
            match fold_to.filter(|_| is_gap && self.column > WIDTH) {
                Some(indent) => {
                    self.line(indent);
                    self.write(if characters[index + 1] == ' ' { "\\" } else { "" });
                }
                None => self.write(&escaped(*c)),
            }
        }
        self.write("\"");
    }

    fn block(&mut self, text: &str, indent: usize) {
        let indicator = if text.starts_with([' ', '\n']) { "2" } else { "" };
        let chomping = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.write(&format!("|{indicator}{chomping}\n"));
        for line in text.split_inclusive('\n') {
            self.write(&" ".repeat(if line == "\n" { 0 } else { indent }));
            self.write(line);
        }
    }
}

fn is_block(text: &str) -> bool {
    let has_controls = text.chars().any(|c| c.is_control() && c != '\n');
    text.contains('\n') && !has_controls && !text.contains(" \n") && !text.ends_with(' ')
}

fn escaped(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        '\r' => "\\r".into(),
        _ if c.is_control() => format!("\\x{:02X}", c as u32),
        _ => c.into(),
    }
}
