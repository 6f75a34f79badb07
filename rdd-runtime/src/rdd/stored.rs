//! Rows in the block store, as the start of a loop.
//!
//! A shuffle gives a [`Stored`], whose type still says how its rows are read. In `pipeline!`, the next loop starts
//! right there, so reading a row is part of that loop. Anywhere else, it becomes an [`Rdd`].

use std::marker::PhantomData;
use std::sync::Arc;

use super::encoded::{Encoded, Form};
use super::{Counts, Rdd};
use crate::base::{Data, Result, Site};
use crate::codec::Decoder;
use crate::fusion::{Feed, Out, Sink, Source, in_turn};
use crate::plan::Plan;
use crate::schedule::Task;

/// Rows may be of any size, so those that wait in a batch are passed on after this many bytes.
const BYTES_BETWEEN_PAUSES: usize = 64 << 10;

/// Makes `T`s of what a stage has stored.
pub trait Reader<'a, T>: Send + Sync + 'a {
    /// Calls `emit` with each row of `partition`, and about how much heap that row owns.
    fn each(&self, task: &Task, partition: usize, emit: impl FnMut(T, usize) -> Result<()>) -> Result<()>;

    /// The same rows as bytes, if they can be had without making them first.
    fn encoded(self: Arc<Self>) -> Option<Encoded<'a>>;
}

#[must_use]
pub struct Stored<'a, T, R> {
    plan: Arc<Plan<'a>>,
    reader: Arc<R>,
    counts: Option<Counts<'a>>,
    rows: PhantomData<fn() -> T>,
}

impl<'a, T: 'a, R> Stored<'a, T, R> {
    pub(super) fn new(plan: impl Into<Arc<Plan<'a>>>, reader: R) -> Self {
        Self { plan: plan.into(), reader: Arc::new(reader), counts: None, rows: PhantomData }
    }

    pub(super) fn with_counts(self, counts: impl Fn(usize) -> u64 + Send + Sync + 'a) -> Self {
        Self { counts: Some(Arc::new(counts)), ..self }
    }

    pub fn pipeline_source(self) -> Feed<'a, StoredRows<T, R>> {
        let source = StoredRows { reader: self.reader, site: self.plan.site(), rows: PhantomData };
        Feed { plan: self.plan, source }
    }

    pub fn into_rdd(self) -> Rdd<'a, T>
    where
        R: Reader<'a, T>,
    {
        let (counts, encoded) = (self.counts.clone(), self.reader.clone().encoded());
        Rdd { counts, encoded, ..self.pipeline_source().into_plain_rows() }
    }
}

pub struct StoredRows<T, R> {
    reader: Arc<R>,
    site: Site,
    rows: PhantomData<fn() -> T>,
}

impl<'a, T, R: Reader<'a, T>> Source for StoredRows<T, R> {
    type Row<'r> = T;

    #[inline(always)]
    fn each<'t, U, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, U, S>,
        mut body: impl FnMut(T, &mut Out<'t, U, S>) -> Result<()>,
    ) -> Result<()> {
        let (task, mut bytes) = (out.task, 0);
        let guard = task.guard(&self.site);
        self.reader.each(
            task,
            partition,
            #[inline(always)]
            |row, size| {
                task.poll_job()?;
                in_turn(row, out, &mut body)?;
                if std::mem::needs_drop::<T>() && S::BUFFERS {
                    bytes += size;
                    if bytes > BYTES_BETWEEN_PAUSES {
                        bytes = 0;
                        out.pause()?;
                    }
                }
                Ok(())
            },
        )?;
        guard.done();
        Ok(())
    }
}

/// A [`Form`] as a type, which knows how to decode a `T`.
pub trait Decode<T>: Send + Sync + 'static {
    const FORM: Form;

    fn decode(rows: &mut Decoder<'_>) -> Result<T>;
}

pub struct Whole;
pub struct Pairs;
pub struct Keys;
pub struct Values;

impl<T: Data> Decode<T> for Whole {
    const FORM: Form = Form::Whole;

    #[inline(always)]
    fn decode(rows: &mut Decoder<'_>) -> Result<T> {
        rows.read()
    }
}

impl<K: Data, V: Data> Decode<(K, V)> for Pairs {
    const FORM: Form = Form::Pair;

    #[inline(always)]
    fn decode(rows: &mut Decoder<'_>) -> Result<(K, V)> {
        Ok((rows.read()?, rows.read()?))
    }
}

impl<K: Data> Decode<K> for Keys {
    const FORM: Form = Form::Key;

    #[inline(always)]
    fn decode(rows: &mut Decoder<'_>) -> Result<K> {
        let key = rows.read()?;
        rows.skip().map(|_| key)
    }
}

impl<V: Data> Decode<V> for Values {
    const FORM: Form = Form::Value;

    #[inline(always)]
    fn decode(rows: &mut Decoder<'_>) -> Result<V> {
        rows.skip()?;
        rows.read()
    }
}

/// Rows that need only be decoded, in the form `D`.
pub type Decoded<'a, T, D> = Stored<'a, T, Stretches<'a, D>>;

pub struct Stretches<'a, D>(Encoded<'a>, PhantomData<D>);

impl<'a, T: 'a, D: Decode<T>> Decoded<'a, T, D> {
    /// `read` visits each stretch of a partition's rows. It must run no closure of the program's.
    pub(super) fn from_stretches(
        plan: Plan<'a>,
        read: impl Fn(&Task, usize, super::encoded::Visit<'_>) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self::new(plan.divisible_if(true), Stretches(Encoded::new(D::FORM, read), PhantomData))
    }
}

impl<'a, T, D: Decode<T>> Reader<'a, T> for Stretches<'a, D> {
    #[inline(always)]
    fn each(&self, task: &Task, partition: usize, mut emit: impl FnMut(T, usize) -> Result<()>) -> Result<()> {
        self.0.read(task, partition, &mut |rows| each_decoded::<T, D>(rows, &mut emit))
    }

    fn encoded(self: Arc<Self>) -> Option<Encoded<'a>> {
        Some(self.0.clone())
    }
}

/// Calls `visit` with each row in `rows`, and its encoded size.
#[inline(always)]
pub(super) fn each_decoded<T, D: Decode<T>>(rows: &[u8], visit: &mut impl FnMut(T, usize) -> Result<()>) -> Result<()> {
    let mut rows = Decoder::new(rows);
    while !rows.is_empty() {
        let start = rows;
        let row = D::decode(&mut rows)?;
        visit(row, rows.since(start).len())?;
    }
    Ok(())
}
