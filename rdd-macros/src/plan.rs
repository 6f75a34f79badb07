//! Which calls share a loop.

use crate::closure::needs_method;
use crate::operators::{Input, Kind, Takes};
use crate::parse::{Call, Chain, Link};

pub enum Part<'c> {
    /// Is called as it is written.
    Link(&'c Link),
    Loop(Loop<'c>),
}

#[derive(Default)]
pub struct Loop<'c> {
    /// `None` if the loop reads the RDD or file source before it.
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
            other => {
                let end = if let Some((call, _, Input::Pairs)) = other { End::PairsFor(call) } else { End::Rdd };
                parts.extend(open.take().map(|open| Part::Loop(Loop { end, ..open })));
                parts.push(Part::Link(link));
            }
        }
    }
    parts.extend(open.map(Part::Loop));
    parts
}

/// An operator is left out of the loop if its closure would not compile there.
fn kind_of(call: &Call, kind: Kind) -> Kind {
    let calls_in_loop = matches!(kind, Kind::RowWise(..) | Kind::Sink(Takes::KeyAndRow | Takes::KeyAndView));
    if calls_in_loop && call.args().any(needs_method) { Kind::Plain } else { kind }
}
