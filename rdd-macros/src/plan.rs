//! Which calls share a loop.

use crate::closure::needs_method;
use crate::operators::{Input, Kind, Takes};
use crate::parse::{Call, Chain, Link};

pub enum Part<'c> {
    /// Is called as it is written.
    Link(&'c Link),
    Loop(Loop<'c>),
    /// Makes an RDD of the output of this shuffle, since no loop starts there.
    IntoRdd(&'c Call),
}

#[derive(Default)]
pub struct Loop<'c> {
    /// `None` if the loop reads the RDD, shuffle or file source before it.
    pub source: Option<&'c Call>,
    pub steps: Vec<&'c Call>,
    pub end: End<'c>,
}

#[derive(Clone, Copy, Default)]
pub enum End<'c> {
    Sink(&'c Call),
    /// In an RDD that this operator, which needs pairs, is then called on.
    PairsFor(&'c Call),
    #[default]
    Rdd,
}

pub fn plan(chain: &Chain) -> Vec<Part<'_>> {
    let (mut parts, mut open) = (Vec::new(), None::<Loop>);
    for link in &chain.links {
        let known = if let Link::Call(call) = link { call.operator.map(|operator| (&**call, operator)) } else { None };
        match known.map(|(call, operator)| (call, kind_of(call, operator.kind), operator.input)) {
            Some((call, Kind::Source, _)) => open = Some(Loop { source: Some(call), ..Loop::default() }),
            Some((call, Kind::RowWise(..), _)) => open.get_or_insert_default().steps.push(call),
            Some((call, Kind::Sink(_), _)) => {
                parts.push(Part::Loop(Loop { end: End::Sink(call), ..open.take().unwrap_or_default() }));
            }
            Some((call, Kind::Borrow, _)) => {
                end_in_rdd(&mut parts, open.replace(Loop { source: Some(call), ..Loop::default() }), End::Rdd);
            }
            other => {
                let end = if let Some((call, _, Input::Pairs)) = other { End::PairsFor(call) } else { End::Rdd };
                end_in_rdd(&mut parts, open.take(), end);
                parts.push(Part::Link(link));
            }
        }
    }
    end_in_rdd(&mut parts, open, End::Rdd);
    parts
}

/// Ends the `open` loop, or else the shuffle that has just been added.
fn end_in_rdd<'c>(parts: &mut Vec<Part<'c>>, open: Option<Loop<'c>>, end: End<'c>) {
    match (open, parts.last()) {
        (Some(open), _) => parts.push(Part::Loop(Loop { end, ..open })),
        (None, Some(&Part::Loop(Loop { end: End::Sink(call), .. })))
            if call.operator.is_some_and(|operator| !operator.is_action) =>
        {
            parts.push(Part::IntoRdd(call));
        }
        (None, _) => {}
    }
}

/// An operator is left out of the loop if its closure would not compile there.
fn kind_of(call: &Call, kind: Kind) -> Kind {
    let calls_in_loop = matches!(kind, Kind::RowWise(..) | Kind::Sink(Takes::KeyAndRow | Takes::KeyAndView));
    if calls_in_loop && call.args().any(needs_method) { Kind::Plain } else { kind }
}
