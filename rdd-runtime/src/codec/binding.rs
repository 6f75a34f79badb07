//! Which field of a `Deserialize` each field of a [schema](super::schema) fills.
//!
//! Mostly the two sides have the same names in the same order, and values go by position. A name that
//! only `Serialize` has is either `skip_deserializing`, or renamed in one direction. Names cannot tell
//! which, so such a field gets a [`Guess`], which [`trial`](super::trial) proves or rejects on real rows.

use std::any::{TypeId, type_name};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::schema::Schema;
use super::view::is_viewing;

/// A schema's bindings, as a list that only grows. Nearly always there is one.
#[derive(Default)]
pub(super) struct Bindings(OnceLock<Box<Binding>>);

pub(super) struct Binding {
    visitor: TypeId,
    /// The visitor of a [view](super::view). Then `visitor` is none, so that no other reader gets this binding.
    viewer: Option<TypeId>,
    /// A field that the view has, and the schema has not.
    pub lacking: Option<&'static str>,
    /// The names that the visitor takes, with their aliases.
    wanted: &'static [&'static str],
    is_derived: bool,
    /// The two sides have their names in different orders, so a name may be that of another field.
    pub is_reordered: bool,
    /// One for each field of the schema.
    pub targets: Vec<Target>,
    by_position: AtomicBool,
    next: Bindings,
}

pub(super) enum Target {
    /// The field goes by its own name.
    Same,
    Guessed(Guess),
}

/// The names that a field may have in `Deserialize`. With none left, the field is not deserialized.
pub(super) struct Guess {
    candidates: Vec<&'static str>,
    rejected: AtomicUsize,
    is_proven: AtomicBool,
}

impl Bindings {
    /// The binding of `schema` to the visitor `V`, which takes the names `wanted`.
    #[inline(always)]
    pub fn of<V>(schema: &'static Schema, wanted: &'static [&'static str]) -> &'static Binding {
        match schema.bindings.0.get() {
            Some(binding) if binding.visitor == typeid::of::<V>() => binding,
            _ => Self::find_or_add(schema, typeid::of::<V>(), type_name::<V>(), wanted),
        }
    }

    #[inline(never)]
    fn find_or_add(
        schema: &'static Schema,
        visitor: TypeId,
        visitor_name: &str,
        wanted: &'static [&'static str],
    ) -> &'static Binding {
        let (visitor, viewer) = if is_viewing() { (TypeId::of::<Self>(), Some(visitor)) } else { (visitor, None) };
        let mut link = &schema.bindings;
        loop {
            let binding =
                link.0.get_or_init(|| Box::new(Binding::new(schema, (visitor, viewer), visitor_name, wanted)));
            if (binding.visitor, binding.viewer) == (visitor, viewer) {
                return binding;
            }
            link = &binding.next;
        }
    }

    /// Whether some `Deserialize` is known not to take the field at `position`.
    pub fn skips(&self, position: usize) -> bool {
        let mut bindings = std::iter::successors(self.0.get(), |binding| binding.next.0.get());
        bindings.any(|binding| matches!(&binding.targets[position], Target::Guessed(guess) if guess.name().is_none()))
    }
}

impl Binding {
    fn new(
        schema: &Schema,
        (visitor, viewer): (TypeId, Option<TypeId>),
        visitor_name: &str,
        wanted: &'static [&'static str],
    ) -> Self {
        let is_derived = is_derived_visitor(visitor_name);
        let target = |position: usize| {
            if !is_derived || viewer.is_some() || wanted.contains(&&*schema.fields[position]) {
                return Target::Same;
            }
            let candidates = candidates(&schema.fields, wanted, position);
            Target::Guessed(Guess { candidates, rejected: AtomicUsize::new(0), is_proven: AtomicBool::new(false) })
        };
        let binding = Self {
            visitor,
            viewer,
            lacking: viewer
                .and_then(|_| wanted.iter().copied().find(|name| !schema.fields.iter().any(|own| own == name))),
            wanted,
            is_derived,
            is_reordered: !schema
                .fields
                .iter()
                .filter_map(|own| wanted.iter().position(|name| name == own))
                .is_sorted(),
            targets: (0..schema.fields.len()).map(target).collect(),
            by_position: AtomicBool::new(false),
            next: Bindings::default(),
        };
        binding.review(schema);
        binding
    }

    #[inline(always)]
    pub fn goes_by_position(&self) -> bool {
        self.by_position.load(Relaxed)
    }

    /// Goes by position from now on, if each field is known to fill the visitor's at the same place.
    pub fn review(&self, schema: &Schema) {
        let names = self.targets.iter().zip(&schema.fields).map(|(target, own_name)| match target {
            Target::Same => Some(own_name.as_str()),
            Target::Guessed(guess) => guess.name().filter(|_| guess.is_proven()),
        });
        if self.is_derived && names.eq(self.wanted.iter().copied().map(Some)) {
            self.by_position.store(true, Relaxed);
        }
    }

    /// Whether some field is proven to have `name`.
    pub fn has_proven(&self, name: &str) -> bool {
        let has_it = |guess: &Guess| guess.is_proven() && guess.name() == Some(name);
        self.targets.iter().any(|target| matches!(target, Target::Guessed(guess) if has_it(guess)))
    }
}

/// Only serde's derive is known to list all its names, and to take the values as a sequence in that
/// order. If serde ever renames its visitor, all structs are matched by name, which is only slower.
pub(crate) fn is_derived_visitor(type_name: &str) -> bool {
    type_name.contains("::__Visitor")
}

/// The names that the field at `position` could have been renamed to, the likeliest first. Both lists are
/// in the order of declaration, so they lie between the same two neighbours that kept their names.
fn candidates(written: &[String], wanted: &[&'static str], position: usize) -> Vec<&'static str> {
    let place_in_wanted = |name: &String| wanted.iter().position(|wanted| wanted == name);
    let renamed_before = written[..position].iter().rev().take_while(|name| place_in_wanted(name).is_none()).count();
    let start = written[..position].iter().rev().find_map(place_in_wanted).map_or(0, |place| place + 1);
    let end = written[position..].iter().find_map(place_in_wanted).unwrap_or(wanted.len());

    let between = wanted.get(start..end).unwrap_or(wanted);
    let mut candidates = Vec::from_iter(between.iter().copied().filter(|name| !written.iter().any(|own| own == name)));
    if renamed_before < candidates.len() {
        candidates.rotate_left(renamed_before);
    }
    candidates
}

impl Guess {
    /// The first candidate that has not been rejected.
    pub fn name(&self) -> Option<&'static str> {
        self.candidates.get(self.rejected.load(Relaxed)).copied()
    }

    pub fn is_proven(&self) -> bool {
        self.is_proven.load(Relaxed)
    }

    pub fn prove(&self) {
        self.is_proven.store(true, Relaxed);
    }

    /// Goes on to the candidate after `name`. Other threads may have found the same already.
    pub fn reject(&self, name: &str) {
        let index = self.candidates.iter().position(|candidate| *candidate == name);
        self.rejected.fetch_max(index.map_or(0, |index| index + 1), Relaxed);
    }
}
