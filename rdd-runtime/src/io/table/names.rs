//! The names of a row's folders, as Hive writes them.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::Value;

use crate::base::known::{self, Held};
use crate::codec::{Played, Taper};
use crate::io::folders::HIVE_NULL;

/// Replaces `path` with that of the row that has just been taped, such as `year=2024/month=3`. Adds the columns
/// whose values are not text to `typed`.
pub(super) fn write_folders(taper: &Taper, path: &mut String, typed: &mut BTreeSet<String>) -> Result<(), String> {
    path.clear();
    for (column, value) in taper.taken() {
        let value = value.ok_or_else(|| format!("a row has no field `{column}` to be partitioned by"))?.innermost();
        if !path.is_empty() {
            path.push('/');
        }
        // A name that starts with a point would hide its folder.
        write_escaped(column, column.starts_with('.'), path);
        path.push('=');
        let is_typed = write_value(value, path).map_err(|problem| format!("the column `{column}` {problem}"))?;
        if is_typed && !typed.contains(column) {
            typed.insert(column.to_owned());
        }
    }
    Ok(())
}

/// Returns whether the value is of another type than text.
fn write_value(value: Played<'_>, path: &mut String) -> Result<bool, &'static str> {
    if value.is_null() {
        path.push_str(HIVE_NULL);
        return Ok(false);
    }
    let is_decimal = matches!(value.known(), Some(Held(_, known::Value::Decimal(_))));
    match serde_json::to_value(value) {
        Ok(Value::String(text)) if text.is_empty() => {
            return Err("has empty text, which a folder's name cannot tell from null; make it `None`, or other text");
        }
        // Equal decimals share a folder, whatever their scales.
        Ok(Value::String(text)) if is_decimal && text.contains('.') => {
            path.push_str(text.trim_end_matches('0').trim_end_matches('.'))
        }
        Ok(Value::String(text)) => {
            write_escaped(&text, text == HIVE_NULL, path);
            return Ok(value.known().is_some());
        }
        Ok(single @ (Value::Number(_) | Value::Bool(_))) => _ = write!(path, "{single}"),
        _ => return Err("cannot name a folder; it must be text, a finite number, a `bool`, a date or the like"),
    }
    Ok(true)
}

fn write_escaped(text: &str, escapes_first: bool, path: &mut String) {
    for (index, character) in text.char_indices() {
        let is_special = character.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(character);
        if is_special || escapes_first && index == 0 {
            _ = write!(path, "%{:02X}", u32::from(character));
        } else {
            path.push(character);
        }
    }
}
