//! Settling [guesses](super::binding::Guess) by experiment.
//!
//! Take `#[serde(rename(deserialize = "Unit Price"))] price`. It is written as `price`, and the guess is
//! `Unit Price`. A row that has such a field fails to decode in the usual way, and comes here. It is
//! decoded with the guess and without, and encoded again each time:
//!
//! | `price` comes back with the guess | And without it | So |
//! |---|---|---|
//! | as it was | otherwise | The guess is proven, and later rows are decoded at full speed |
//! | as it was | as it was | It is the default, so this row proves nothing and needs no guess |
//! | otherwise | the same | The guess is rejected: `Unit Price` is another field |
//! | otherwise | otherwise again | The type does not read what it writes, which is an error |

use std::cell::RefCell;

use super::binding::{Binding, Guess};
use super::fingerprint::{field_fingerprint, same_apart_from_skipped};
use super::round_trip::{changed, is_of_std};
use super::schema::Schema;
use super::{Error, Result};

/// A field, and the name that it is being tried under.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub schema: &'static Schema,
    pub binding: &'static Binding,
    pub position: usize,
    pub guess: &'static Guess,
    pub name: &'static str,
}

#[derive(Default)]
struct Trial {
    left_out: Vec<Attempt>,
    tried: Vec<Attempt>,
    /// An attempt whose name turned out to be that of a field of another type.
    refused: Option<Attempt>,
    /// Two of the names that were shown are aliases of one field.
    has_clash: bool,
}

thread_local! {
    static TRIAL: RefCell<Option<Trial>> = const { RefCell::new(None) };
}

impl Attempt {
    /// Whether to decode the field under this name. Outside a trial, it is an error, which starts one.
    pub fn begin(self) -> Result<bool> {
        TRIAL.with_borrow_mut(|trial| {
            let trial = trial.as_mut().ok_or_else(|| Error::new("a field's name is in doubt"))?;
            let takes_name = |other: &Self| {
                std::ptr::eq(other.binding, self.binding) && other.name == self.name && !other.is_of_same_field(self)
            };
            if trial.left_out.iter().any(|other| other.is_of_same_field(self)) || trial.tried.iter().any(takes_name) {
                return Ok(false);
            }
            if !trial.tried.iter().any(|other| other.is_of_same_field(self)) {
                trial.tried.push(self);
            }
            Ok(true)
        })
    }

    /// Notes that the field's value could not be read as a `type_name`. A type of std reads all that
    /// it writes, so then the value was not its own.
    pub fn fail(self, type_name: &str) {
        TRIAL.with_borrow_mut(|trial| {
            if let Some(trial) = trial.as_mut().filter(|_| is_of_std(type_name)) {
                trial.refused.get_or_insert(self);
            }
        });
    }

    fn is_of_same_field(&self, other: Self) -> bool {
        std::ptr::eq(self.guess, other.guess)
    }
}

/// Notes that a visitor has been shown one of its fields twice.
pub(super) fn note_clash() {
    TRIAL.with_borrow_mut(|trial| trial.iter_mut().for_each(|trial| trial.has_clash = true));
}

/// Decodes the row and encodes it again. The caller keeps the row of the last call.
type RoundTrip<'r> = &'r mut dyn FnMut() -> Result<Vec<u8>>;

/// Settles the guesses that `row`, which is of the type `type_name`, depends on.
pub(super) fn settle(row: &[u8], type_name: &str, round_trip: RoundTrip<'_>) -> Result<()> {
    // Attempts that this row cannot settle, and attempts that wait until one that they clash with is settled.
    let (mut left_out, mut waiting) = (Vec::new(), Vec::new());
    loop {
        let (outcome, trial) = run([&left_out[..], &waiting].concat(), round_trip);
        let with = match (outcome, trial.refused, &trial.tried[..]) {
            (Ok(with), ..) => with,
            (Err(_), Some(refused), _) => {
                refused.guess.reject(refused.name);
                waiting.clear();
                continue;
            }
            (Err(_), None, [only]) if trial.has_clash => {
                only.guess.reject(only.name);
                waiting.clear();
                continue;
            }
            (Err(_), None, [.., last]) if trial.has_clash => {
                waiting.push(*last);
                continue;
            }
            (Err(error), ..) => return Err(Error::new(format_args!("{error}, in a `{type_name}`"))),
        };
        let Some(&attempt) = trial.tried.first() else {
            return if same_apart_from_skipped(row, &with)? { Ok(()) } else { Err(changed(type_name)) };
        };

        let field = |bytes: &[u8]| field_fingerprint(bytes, attempt.schema, attempt.position);
        let (without, _) = run([&left_out[..], &waiting, &[attempt]].concat(), round_trip);
        waiting.clear();
        let (sent, with, without) = (field(row)?, field(&with)?, without.and_then(|bytes| field(&bytes)).ok());
        match (with == sent, without == Some(with)) {
            (true, false) => {
                attempt.guess.prove();
                attempt.binding.review(attempt.schema);
            }
            (true, true) => left_out.push(attempt),
            (false, true) => attempt.guess.reject(attempt.name),
            (false, false) => return Err(changed(type_name)),
        }
    }
}

fn run(left_out: Vec<Attempt>, round_trip: RoundTrip<'_>) -> (Result<Vec<u8>>, Trial) {
    /// Ends the trial even if the row's own code panics.
    struct Outer(Option<Trial>);
    impl Drop for Outer {
        fn drop(&mut self) {
            TRIAL.set(self.0.take());
        }
    }
    let _outer = Outer(TRIAL.replace(Some(Trial { left_out, ..Trial::default() })));
    (round_trip(), TRIAL.take().unwrap_or_default())
}
