//! `borrow_as`, the operator of `pipeline!` that reads stored rows as a type that borrows from the store.

use std::marker::PhantomData;

use serde::Serialize;

use super::Rdd;
use super::encoded::{Encoded, Form};
use crate::base::{Result, Site};
use crate::codec::{Decoder, encode};
use crate::fusion::{Feed, Out, Sink, Source, in_turn};
use crate::io::Lend;
use crate::observe::Ledger;
use crate::plan::Partitioning;
use crate::schedule::Scope;

impl<'a, T: Serialize + 'a> Rdd<'a, T> {
    /// Where a loop starts at `borrow_as`. The partitioner is forgotten, since the new type's keys may hash otherwise.
    #[doc(hidden)]
    #[track_caller]
    pub fn pipeline_borrow_as<F: for<'r> Lend<'r> + ?Sized>(&self) -> Feed<'a, Borrowed<'a, F>> {
        let site = Site::caller("borrow_as");
        let plan = self.plan.then(&[site], |parent| Ok(parent.after(Partitioning::Lost)));
        let rows = self.encoded.clone().unwrap_or_else(|| self.encoded_one_by_one());
        let source =
            Borrowed { rows, site, stored_at: self.plan.site(), ledger: self.plan.ledger.clone(), family: PhantomData };
        Feed { plan: plan.divisible_if(self.plan.is_divisible && self.encoded.is_some()).into(), source }
    }

    fn encoded_one_by_one(&self) -> Encoded<'a> {
        let rdd = self.clone();
        Encoded::new(Form::Whole, move |task, partition, visit| {
            let mut bytes = Vec::new();
            rdd.each_row(task, partition, |row| {
                bytes.clear();
                encode(&row, &mut bytes).and_then(|()| visit(&bytes))
            })
        })
    }
}

pub struct Borrowed<'a, F: ?Sized> {
    rows: Encoded<'a>,
    site: Site,
    /// The operator that has the rows, and what its closures have counted.
    stored_at: Site,
    ledger: std::sync::Arc<Ledger>,
    family: PhantomData<fn(&F)>,
}

impl<F: for<'r> Lend<'r> + ?Sized> Source for Borrowed<'_, F> {
    type Row<'r> = <F as Lend<'r>>::Row;

    #[inline(always)]
    fn each<'t, T, S: Sink>(
        &self,
        partition: usize,
        out: &mut Out<'t, T, S>,
        mut body: impl FnMut(Self::Row<'_>, &mut Out<'t, T, S>) -> Result<()>,
    ) -> Result<()> {
        let (task, form) = (out.task, self.rows.form);
        let mut each_in = |rows: &[u8]| {
            let mut rows = Decoder::new(rows);
            while !rows.is_empty() {
                task.poll_job()?;
                let row = task.guard(&self.site).over(|| borrow(&mut rows, form))?;
                in_turn(row, out, &mut body)?;
            }
            out.pause()
        };
        let scope = Scope::enter(task, self.stored_at);
        let outcome =
            scope.run(&mut || self.rows.read(task, partition, &mut |rows| scope.run_reader(&mut || each_in(rows))));
        scope.settle(&self.ledger, partition, outcome.as_ref().err());
        outcome
    }
}

#[inline(always)]
fn borrow<'b, T: serde::Deserialize<'b>>(rows: &mut Decoder<'b>, form: Form) -> Result<T> {
    if form == Form::Value {
        rows.skip()?;
    }
    let row = rows.view(form == Form::Pair)?;
    if form == Form::Key {
        rows.skip()?;
    }
    Ok(row)
}
