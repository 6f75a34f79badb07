//! Numbers with more digits than a float keeps, in fields whose types serde hides.
//!
//! Under `flatten`, `tag` or `untagged`, serde asks for any value, keeps it, and later gives it to the field. A float
//! field refuses text, and a decimal field would take a float and lose digits. But a decimal refuses NaN. So a record
//! with such a number is read several times, with NaN in its place, to find out which kind of field it fills.

use std::any::type_name;
use std::cell::{Cell, RefCell};

use serde::de::Visitor;

use super::Fault;
use crate::base::known::Scaled;

/// A float keeps every number of this many digits.
const SAFE_DIGITS: usize = f64::DIGITS as usize;

#[derive(Default)]
pub(crate) struct LongNumbers {
    /// How many the record has shown in this reading.
    seen: Cell<usize>,
    reading: Cell<Reading>,
    /// For each number that has been tried, whether it fills a decimal.
    is_decimal: RefCell<Vec<bool>>,
}

#[derive(Clone, Copy, Default)]
enum Reading {
    /// If this works, no number fills a decimal.
    #[default]
    AllAsNan,
    /// If this fails, the record is bad anyway.
    AllAsFloats,
    /// Tries the next of this many numbers.
    OneAsNan(usize),
    Last,
}

impl LongNumbers {
    /// Shows `number`, which is the float nearest to `text`, to a visitor that takes any value.
    #[inline]
    pub fn visit<'r, V: Visitor<'r>>(&self, text: &'r str, number: f64, visitor: V) -> Result<V::Value, Fault> {
        match self.stand_in::<V>(text, number) {
            Some(number) => visitor.visit_f64(number),
            None => visitor.visit_borrowed_str(text),
        }
    }

    /// Whether `text` could be such a number, for the visitor `V`.
    #[inline]
    pub fn may_be_long<V>(text: &str) -> bool {
        text.len() > SAFE_DIGITS && type_name::<V>().contains("::ContentVisitor")
    }

    /// The float to show, or `None` for the text.
    #[inline]
    fn stand_in<V>(&self, text: &str, number: f64) -> Option<f64> {
        if !Self::may_be_long::<V>(text) || is_kept_by(number, text) {
            return Some(number);
        }
        let (index, is_decimal) = (self.seen.replace(self.seen.get() + 1), self.is_decimal.borrow());
        match self.reading.get() {
            Reading::AllAsNan => Some(f64::NAN),
            Reading::OneAsNan(_) if index == is_decimal.len() => Some(f64::NAN),
            Reading::Last if is_decimal.get(index) == Some(&true) => None,
            _ => Some(number),
        }
    }

    /// Must be called after each reading of a record. Returns whether its outcome is to be thrown away.
    #[inline(always)]
    pub fn need_another_reading(&self, has_worked: bool) -> bool {
        self.seen.get() > 0 && self.plan_next_reading(has_worked)
    }

    #[cold]
    fn plan_next_reading(&self, has_worked: bool) -> bool {
        let (seen, mut is_decimal) = (self.seen.take(), self.is_decimal.borrow_mut());
        let next = match (self.reading.take(), has_worked) {
            (Reading::AllAsNan, true) => Reading::Last,
            (Reading::AllAsNan, false) => Reading::AllAsFloats,
            (Reading::AllAsFloats, true) => Reading::OneAsNan(seen),
            (Reading::OneAsNan(count), _) => {
                is_decimal.push(!has_worked);
                if is_decimal.len() < count { Reading::OneAsNan(count) } else { Reading::Last }
            }
            (Reading::AllAsFloats, false) | (Reading::Last, _) => {
                is_decimal.clear();
                return false;
            }
        };
        self.reading.set(next);
        true
    }
}

/// Whether the shortest text of `number` has the value of `text`.
fn is_kept_by(number: f64, text: &str) -> bool {
    let (Some(shortest), Some(exact)) = (Scaled::parse(zmij::Buffer::new().format(number)), Scaled::parse(text)) else {
        return false;
    };
    shortest.with_scale(exact.scale) == Some(exact)
}
