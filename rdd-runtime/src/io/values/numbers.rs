//! Numbers and `bool`s, as databases, spreadsheets and data frames export them.

use std::borrow::Cow;

use bytemuck::cast;
use serde::de::Error as _;
use wide::{i16x8, u8x16, u16x8};

use super::Fault;
use crate::base::known::Scaled;

/// What may stand between groups of digits, apart from a comma or a point.
const GROUP_MARKS: [char; 5] = [' ', '\'', '’', '\u{a0}', '\u{202f}'];

/// What is known of the mark before a column's fractions.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum DecimalMark {
    #[default]
    Unknown,
    /// Nobody has said, but other numbers of the column have a decimal comma.
    LikelyComma,
    Point,
    Comma,
}

impl DecimalMark {
    /// Whether a point, in a field that may have a fraction, is always what Rust takes it for.
    #[inline(always)]
    pub fn trusts_points(self) -> bool {
        matches!(self, Self::Unknown | Self::Point)
    }
}

/// `text` as Rust would write it: without marks between its thousands, and with a point before its fraction. Text
/// that is no number comes back as it is. `is_integer` says that its field is one, which makes `3.000` doubtful.
pub(crate) fn plain_number(text: &str, mark: DecimalMark, is_integer: bool) -> Result<Cow<'_, str>, Fault> {
    let text = text.trim();
    let last_mark = text.rfind([',', '.']).map(|place| char::from(text.as_bytes()[place]));
    let decimal = match (mark, last_mark) {
        (DecimalMark::Comma, _) => ',',
        (DecimalMark::Point, _) | (_, None) => '.',
        (_, Some(last)) if text.matches(last).count() > 1 => other_mark(last),
        (_, Some(last)) if may_mark_thousands(text, last) && (last == ',' || is_integer || !mark.trusts_points()) => {
            let (name, decimals, thousands) =
                if last == ',' { ("comma", "comma", "point") } else { ("point", "point", "comma") };
            return Err(Fault::custom(format_args!(
                "the {name} could mark decimals or thousands; if decimals, use `.decimal_{decimals}()`, and if \
                 thousands, `.decimal_{thousands}()`"
            )));
        }
        (_, Some(last)) => last,
    };
    let (whole, fraction) = text.split_once(decimal).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    match (without_groups(whole, other_mark(decimal)), fraction) {
        (None, _) if mark == DecimalMark::Comma && whole.contains('.') => {
            Err(Fault::custom("a number has a point that marks no thousands, though `.decimal_comma()` is asked"))
        }
        (None, _) => Ok(text.into()),
        (Some(whole), None) => Ok(whole),
        (Some(whole), Some(fraction)) => Ok(format!("{whole}.{fraction}").into()),
    }
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// `whole` without the marks between its thousands, or `None` if it has marks in other places.
fn without_groups(whole: &str, mark: char) -> Option<Cow<'_, str>> {
    let is_mark = |c: char| c == mark || GROUP_MARKS.contains(&c);
    let groups = Vec::from_iter(whole.trim_start_matches(['-', '+']).split(is_mark));
    let [first, middle @ .., last] = &groups[..] else { return Some(whole.into()) };
    // India writes 12,34,567.
    let is_even = |len: usize| first.len() <= len && middle.iter().all(|group| group.len() == len);
    let is_grouped = groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()))
        && !first.starts_with('0')
        && last.len() == 3
        && (is_even(3) || mark == ',' && is_even(2));
    is_grouped.then(|| whole.replace(is_mark, "").into())
}

fn may_mark_thousands(number: &str, mark: char) -> bool {
    number.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(whole, fraction)| {
        let is_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
        is_group && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    })
}

/// Whether `text` is a number whose comma can only be a decimal one, or whose points can only mark thousands.
pub(crate) fn has_decimal_comma(text: &str) -> bool {
    let ends_in_comma = text.matches(',').count() == 1 && text.rfind([',', '.']) == text.find(',');
    (ends_in_comma || text.matches('.').count() > 1)
        && plain_number(text, DecimalMark::Unknown, false).is_ok_and(|plain| plain.parse::<f64>().is_ok())
}

/// The integer that `text` stands for exactly, as `3.0` and `1e+05` do.
pub(crate) fn whole_number<N: TryFrom<i128>>(text: &str) -> Option<N> {
    Scaled::parse(text)?.with_scale(0)?.digits.try_into().ok()
}

#[inline(always)]
pub(crate) fn short_integer(text: &str) -> Option<i64> {
    Scaled::parse_short(text).filter(|number| number.scale == 0)?.digits.try_into().ok()
}

/// The number that the last `len` bytes of `window` spell, if they are one to sixteen digits. This has no branch on
/// their number, which cannot be predicted.
#[inline(always)]
pub(crate) fn digits_at_end(window: &[u8; 16], len: usize) -> Option<i64> {
    const MASKS: [[u8; 16]; 2] = [[0; 16], [u8::MAX; 16]];
    let mask = *MASKS.as_flattened()[1..].get(len.wrapping_sub(1)..)?.first_chunk()?;
    let digits = (u8x16::from_array(*window) - u8x16::splat(b'0')) & u8x16::from_array(mask);
    if (digits.saturating_add(u8x16::splat(0x80 - 10))).to_bitmask() != 0 || cfg!(target_endian = "big") {
        return None;
    }
    // Neighbours are joined into numbers of two digits, then of four, then of eight.
    let pairs: u16x8 = (cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8;
    let fours = cast::<_, i16x8>(pairs).dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]));
    let fours = i16x8::from_i32x8_saturate(cast([fours, fours]));
    let [high, low, ..] = fours.dot(i16x8::from_array([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    Some(i64::from(high as u32) * 100_000_000 + i64::from(low as u32))
}

#[inline(always)]
pub(crate) fn short_float(text: &str) -> Option<f64> {
    // A decimal has no negative zero.
    Scaled::parse_short(text)?.to_float_if_short().filter(|&number| number != 0.0 || !text.starts_with('-'))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 7]| words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word));
    if is_among(["true", "1", "t", "yes", "y", "on", "1.0"]) {
        return Some(true);
    }
    is_among(["false", "0", "f", "no", "n", "off", "0.0"]).then_some(false)
}
