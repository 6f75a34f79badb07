//! Sorting the values of one group.

use super::sort_buckets;
use crate::base::{Data, Key, Result};
use crate::codec::{Decoder, SpotCheck, encode};
use crate::schedule::Task;
use crate::store::{Group, RawGroup, Run, Writer};

/// The values of `group`, which are `V`s, sorted by `order`.
pub(crate) fn sort_group<V: Data, O: Key + Ord>(
    task: &Task,
    group: RawGroup,
    order: impl Fn(&V) -> O,
) -> Result<Group<V>> {
    if group.len() < 2 {
        return Ok(group.typed());
    }
    let mut sorted = Vec::new();
    if let Some(values) = group.in_memory() {
        let mut keyed = Vec::with_capacity(group.len());
        each_keyed(values, &order, |key, value| {
            keyed.push((key, value));
            Ok(())
        })?;
        keyed.sort_by(|a, b| a.0.cmp(&b.0));
        sorted.reserve_exact(values.len());
        keyed.iter().for_each(|(_, value)| sorted.extend_from_slice(value));
        return Ok(group.rearranged(Vec::new(), &sorted).typed());
    }

    let (mut writer, mut check) = (Writer::small(&task.scratch, 1), SpotCheck::default());
    group.read(&mut |values| {
        task.poll()?;
        each_keyed(values, &order, |key, value| {
            check.key(&key)?;
            writer.push(0, |row| encode(&key, row).map(|()| row.extend(value)))
        })
    })?;
    let (blocks, mut runs) = (writer.finish()?, Vec::new());
    sort_buckets::<O>(task, &[blocks.bucket(0)], &mut |rows| {
        let mut rows = Decoder::new(rows);
        while !rows.is_empty() {
            rows.skip()?;
            sorted.extend_from_slice(rows.skip()?);
            if sorted.len() >= task.scratch.shares().slab / 8 * 7 {
                runs.push(Run::of(&task.scratch, &sorted)?);
                sorted.clear();
            }
        }
        Ok(())
    })?;
    Ok(group.rearranged(runs, &sorted).typed())
}

#[inline(always)]
fn each_keyed<'b, V: Data, O>(
    values: &'b [u8],
    order: impl Fn(&V) -> O,
    mut visit: impl FnMut(O, &'b [u8]) -> Result<()>,
) -> Result<()> {
    let mut values = Decoder::new(values);
    while !values.is_empty() {
        let start = values;
        visit(order(&values.read()?), values.since(start))?;
    }
    Ok(())
}
