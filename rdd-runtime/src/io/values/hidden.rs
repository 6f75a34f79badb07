//! Values that could be misread by a field whose type serde hides.
//!
//! Under `flatten`, `tag` or `untagged`, serde asks for any value, keeps it, and later gives it to the field. A decimal
//! would then take a long number as a float and lose digits, and chrono would take `05-03-24` for the year 5. But both
//! refuse a *probe* that floats and strings take: NaN, and text that is no date. So a record with such a value is read
//! several times, with a probe in its place, to find out which kind of field it fills.

use std::any::type_name;
use std::cell::{Cell, RefCell};

use serde::de::Visitor;

use super::{Fault, check_fits_decimal, dates};
use crate::base::known::Scaled;

/// A float keeps every number of this many digits.
const SAFE_DIGITS: usize = f64::DIGITS as usize;

#[derive(Default)]
pub(crate) struct HiddenFields {
    /// How many such values the record has shown in this reading.
    seen: Cell<usize>,
    reading: Cell<Reading>,
    /// For each value that has been tried, whether its field has refused the probe.
    has_refused: RefCell<Vec<bool>>,
}

#[derive(Clone, Copy, Default)]
enum Reading {
    /// If this works, no field refuses its probe.
    #[default]
    AllProbes,
    /// If this fails, the record is bad anyway.
    NoProbes,
    /// Tries the next of this many values.
    OneProbe(usize),
    Last,
}

/// What to show for one value.
enum Turn {
    Value,
    Probe,
    /// Its field is known to refuse the probe.
    WithCare,
}

/// Whether `V` is the visitor with which serde keeps a value for later.
#[inline(always)]
pub(crate) fn hides_type<V>() -> bool {
    type_name::<V>().contains("::ContentVisitor")
}

impl HiddenFields {
    /// Shows `number`, which is the float nearest to `text`, to a visitor that takes any value.
    #[inline]
    pub fn visit_number<'r, V: Visitor<'r>>(&self, text: &str, number: f64, visitor: V) -> Result<V::Value, Fault> {
        match if hides_type::<V>() && !is_safe(text, number) { self.turn() } else { Turn::Value } {
            Turn::Value => visitor.visit_f64(number),
            Turn::Probe => visitor.visit_f64(f64::NAN),
            Turn::WithCare => check_fits_decimal(text).and_then(|()| visitor.visit_str(text)),
        }
    }

    /// Shows `text` to a visitor that takes any value.
    #[inline]
    pub fn visit_text<'r, V: Visitor<'r>>(&self, text: &'r str, visitor: V) -> Result<V::Value, Fault> {
        match if hides_type::<V>() && dates::chrono_would_misread(text) { self.turn() } else { Turn::Value } {
            Turn::Value => visitor.visit_borrowed_str(text),
            Turn::Probe => visitor.visit_borrowed_str("no date"),
            Turn::WithCare => Err(serde::de::Error::custom(format_args!(
                "the order of {text:?} is in doubt, and no format reaches a field under `flatten`, `tag` or `untagged`; \
                 make it a plain field, or a `String`"
            ))),
        }
    }

    fn turn(&self) -> Turn {
        let (index, has_refused) = (self.seen.replace(self.seen.get() + 1), self.has_refused.borrow());
        match self.reading.get() {
            Reading::AllProbes => Turn::Probe,
            Reading::OneProbe(_) if index == has_refused.len() => Turn::Probe,
            Reading::Last if has_refused.get(index) == Some(&true) => Turn::WithCare,
            _ => Turn::Value,
        }
    }

    /// Must be called after each reading of a record. Returns whether its outcome is to be thrown away.
    #[inline(always)]
    pub fn need_another_reading(&self, has_worked: bool) -> bool {
        self.seen.get() > 0 && self.plan_next_reading(has_worked)
    }

    /// Whether the reading that has just ended has met such a field. If so, it does not count.
    #[inline(always)]
    pub fn forget_reading(&self) -> bool {
        self.seen.get() > 0 && self.seen.take() > 0
    }

    #[cold]
    fn plan_next_reading(&self, has_worked: bool) -> bool {
        let (seen, mut has_refused) = (self.seen.take(), self.has_refused.borrow_mut());
        let next = match (self.reading.take(), has_worked) {
            (Reading::AllProbes, true) => Reading::Last,
            (Reading::AllProbes, false) => Reading::NoProbes,
            (Reading::NoProbes, true) => Reading::OneProbe(seen),
            (Reading::OneProbe(count), _) => {
                has_refused.push(!has_worked);
                if has_refused.len() < count { Reading::OneProbe(count) } else { Reading::Last }
            }
            (Reading::NoProbes, false) | (Reading::Last, _) => {
                has_refused.clear();
                return false;
            }
        };
        self.reading.set(next);
        true
    }
}

/// Whether a decimal that takes `number` gets the value of `text`. It goes by the float's shortest text.
fn is_safe(text: &str, number: f64) -> bool {
    if text.len() <= SAFE_DIGITS && !text.contains(['e', 'E']) {
        return true;
    }
    let both = Scaled::parse(zmij::Buffer::new().format(number)).zip(Scaled::parse(text));
    both.is_some_and(|(shortest, exact)| shortest.with_scale(exact.scale) == Some(exact))
        && check_fits_decimal(text).is_ok()
}
