//! Dates, times and timestamps, in the forms that can mean only one thing.

use serde::de::Error as _;

use super::Fault;
use crate::base::known::{CivilDate, Kind, NANOS_PER_SECOND, Timestamp, Value};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The forms that the user has named, which are tried first.
#[derive(Clone, Default, Hash)]
pub(crate) struct DateFormats(pub Vec<String>);

impl DateFormats {
    #[cold]
    pub(super) fn none_fits(&self) -> Fault {
        Fault::custom(format_args!("it has none of the forms {:?}; another `.date_format(..)` adds its own", self.0))
    }
}

/// Whether `text` starts with a date like `05-03-24`, whose first number chrono takes for the whole year.
#[inline]
pub(super) fn chrono_would_misread(text: &str) -> bool {
    let text = text.trim_ascii_start().as_bytes();
    (text.get(1) == Some(&b'-') || text.get(2) == Some(&b'-'))
        && Reader(text).doubtful_date().is_some_and(|last| last < 100)
}

/// The value of `text`, which may be of another kind than the one `wanted`. `None` leaves it to the type itself.
#[inline(always)]
pub(super) fn read(text: &str, wanted: Kind, formats: &DateFormats) -> Result<Option<Value>, Fault> {
    if wanted == Kind::Date
        && formats.0.is_empty()
        && let Some(days) = text.as_bytes().try_into().ok().and_then(iso_date)
    {
        return Ok(Some(Value::Date(days)));
    }
    read_any_form(text.trim_ascii(), wanted, formats)
}

#[inline(never)]
fn read_any_form(text: &str, wanted: Kind, formats: &DateFormats) -> Result<Option<Value>, Fault> {
    #[cfg(any(feature = "chrono", feature = "jiff"))]
    if let Some(value) = formats.read(text) {
        return Ok(Some(value));
    }
    let mut rest = Reader(text.as_bytes());
    if wanted == Kind::Time
        && let Some(time) = rest.time()
    {
        return match rest.offset() {
            Some(_) => {
                Err(Fault::custom("the time has a zone, which a time of day cannot hold; read it as a `String`"))
            }
            None => Ok(rest.0.is_empty().then_some(Value::Time(time))),
        };
    }
    rest = Reader(text.as_bytes());
    match rest.date() {
        Some(days) => Ok(with_time(days, rest.0)),
        None if Reader(text.as_bytes()).doubtful_date().is_none() => Ok(None),
        None if !formats.0.is_empty() => Err(formats.none_fits()),
        None => Err(Fault::custom(
            "the date does not start with a year of four digits, so its order is in doubt; name that, as with \
             `.date_format(\"%d/%m/%Y\")` or `.date_format(\"%m/%d/%Y\")`",
        )),
    }
}

/// A date as in `2024-03-05`.
#[inline(always)]
fn iso_date(text: &[u8; 10]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return None };
    let pair = |high: u8, low: u8| u32::from(high & 0xf) * 10 + u32::from(low & 0xf);
    // All eight are digits if they start as a zero does, and still do with six added.
    let (word, each) = (u64::from_le_bytes([a, b, c, d, e, f, g, h]), u64::MAX / 0xff);
    if word & (each * 0xf0) != each * 0x30 || (word + each * 6) & (each * 0xf0) != each * 0x30 {
        return None;
    }
    CivilDate { year: (pair(a, b) * 100 + pair(c, d)) as i32, month: pair(e, f), day: pair(g, h) }.days()
}

/// The date `days`, with the time and the zone that are in `rest`, if any.
pub(super) fn with_time(days: i32, rest: &[u8]) -> Option<Value> {
    let mut rest = Reader(rest);
    if rest.0.is_empty() {
        return Some(Value::Date(days));
    }
    rest.skip(b"Tt ,").then_some(())?;
    let time = rest.time()?;
    let offset = if rest.0.is_empty() { None } else { Some(rest.offset()?) };
    rest.0.is_empty().then(|| Value::Timestamp(Timestamp::at(days, time, offset)))
}

/// The text that is still to be read.
struct Reader<'t>(&'t [u8]);

impl<'t> Reader<'t> {
    fn date(&mut self) -> Option<i32> {
        const GAPS: &[u8] = b"-/. ,";
        if let Some((first, rest)) = self.0.split_first_chunk()
            && let Some(days) = iso_date(first)
        {
            self.0 = rest;
            return Some(days);
        }
        let (year, month, day);
        if let Some(first) = self.number(4, 4) {
            self.skip(b"-/.").then_some(())?;
            (year, month) = (first, self.number(1, 2).or_else(|| self.month())?);
            day = self.skip(b"-/.").then(|| self.number(1, 2))??;
        } else if let Some(first) = self.number(1, 2) {
            self.skip(GAPS);
            (day, month) = (first, self.month()?);
            self.skip(GAPS);
            year = self.number(4, 4)?;
        } else {
            month = self.month()?;
            self.skip(GAPS);
            day = self.number(1, 2)?;
            self.skip(GAPS);
            year = self.number(4, 4)?;
        }
        CivilDate { year: year as i32, month, day }.days()
    }

    /// Three numbers of which the first could be a day, a month or a year.
    fn doubtful_date(&mut self) -> Option<u32> {
        self.number(1, 2)?;
        self.skip(b"-/.").then(|| self.number(1, 2))??;
        self.skip(b"-/.").then(|| self.number(1, 4))?
    }

    /// An English name of a month, or its first three letters or more.
    fn month(&mut self) -> Option<u32> {
        let word = self.take_while(u8::is_ascii_alphabetic);
        let starts =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        MONTHS.iter().position(starts).filter(|_| word.len() >= 3).map(|index| index as u32 + 1)
    }

    /// Nanoseconds since midnight.
    fn time(&mut self) -> Option<u64> {
        let mut hour = self.number(1, 2)?;
        let minute = self.skip(b":").then(|| self.number(2, 2))??;
        let (mut second, mut nanos) = (0, 0);
        if self.skip(b":") {
            second = self.number(2, 2)?;
            if self.skip(b".,") {
                let before = self.0.len();
                nanos = self.number(1, 9)?;
                nanos *= 10u32.pow((9 - (before - self.0.len())) as u32);
            }
        }
        self.skip(b" ");
        let is_afternoon = self.word("pm");
        if is_afternoon || self.word("am") {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * u32::from(is_afternoon))?;
            self.skip(b" ");
        }
        let seconds = u64::from((hour * 60 + minute) * 60 + second);
        (hour < 24 && minute < 60 && second < 60).then_some(seconds * NANOS_PER_SECOND + u64::from(nanos))
    }

    /// Seconds ahead of UTC.
    fn offset(&mut self) -> Option<i32> {
        if self.word("z") || self.word("utc") || self.word("gmt") {
            return Some(0);
        }
        let sign = if self.word("+") { 1 } else { self.word("-").then_some(-1)? };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => (self.number(2, 2)?, if self.word(":") { self.number(2, 2)? } else { 0 }),
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// Reads the digits that come next, if there are from `least` to `most` of them.
    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let mut after = Self(self.0);
        let digits = after.take_while(u8::is_ascii_digit);
        (least..=most).contains(&digits.len()).then(|| {
            *self = after;
            digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
        })
    }

    /// Reads `word` in any letter case, if it comes next.
    fn word(&mut self, word: &str) -> bool {
        let found =
            self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Passes over any of `bytes`, and returns whether there was one.
    #[inline(always)]
    fn skip(&mut self, bytes: &[u8]) -> bool {
        !self.take_while(|byte| bytes.iter().any(|skipped| skipped == byte)).is_empty()
    }

    #[inline(always)]
    fn take_while(&mut self, is_taken: impl Fn(&u8) -> bool) -> &'t [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| is_taken(byte)).count());
        taken
    }
}
