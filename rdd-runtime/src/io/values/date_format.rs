//! Dates and times in a form that the user has named.

use chrono::Timelike;
use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};

use super::dates::{DateFormats, with_time};
use crate::base::known::{NANOS_PER_SECOND, Timestamp, Value};
use crate::base::{Error, Result};

impl DateFormats {
    pub fn check(&self) -> Result<()> {
        let example = chrono::DateTime::UNIX_EPOCH;
        for format in &self.0 {
            // chrono can read this form of an offset, but not write it.
            let (written, mut text) = (format.replace("%#z", "%z"), String::new());
            let problem = if format.contains("%Z") {
                "has `%Z`, which would drop the zone; leave that out for `UTC`, or write `%z`"
            } else if example.format(&written).write_to(&mut text).is_err() || read(&text, format).is_none() {
                "is no date format; write one like \"%d/%m/%Y\""
            } else {
                continue;
            };
            return Err(Error::usage(format!("{format:?} {problem}")));
        }
        Ok(())
    }

    /// The value by the first format that fits `text`.
    pub(super) fn read(&self, text: &str) -> Option<Value> {
        self.0.iter().find_map(|format| read(text, format))
    }
}

fn read(text: &str, format: &str) -> Option<Value> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    // chrono lets `%Y` take the `24` of `05/03/24`, and so the year 24.
    if parsed.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
        return None;
    }
    if let Some(seconds) = parsed.timestamp() {
        let nanos = parsed.nanosecond().unwrap_or(0);
        return rest.is_empty().then_some(Value::Timestamp(Timestamp { seconds, nanos, offset: Some(0) }));
    }
    // A month stands for its first day, and an hour for its first minute. A part that is set already stays.
    if parsed.month().is_some() {
        _ = parsed.set_day(1);
    }
    _ = parsed.set_minute(0);
    let days = parsed.to_naive_date().map(|date| date.to_epoch_days());
    if parsed.hour_mod_12().is_none() {
        return with_time(days.ok()?, rest.as_bytes());
    }
    let time = parsed.to_naive_time().ok().filter(|time| u64::from(time.nanosecond()) < NANOS_PER_SECOND)?;
    let time = u64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + u64::from(time.nanosecond());
    let offset = match rest.trim_ascii_start() {
        "" => parsed.offset(),
        "Z" | "UTC" | "GMT" if parsed.offset().is_none() => Some(0),
        _ => return None,
    };
    match days {
        Ok(days) => Some(Value::Timestamp(Timestamp::at(days, time, offset))),
        Err(_) => (parsed.day().is_none() && offset.is_none()).then_some(Value::Time(time)),
    }
}
