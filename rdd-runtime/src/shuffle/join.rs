//! The hash join under all four joins.

use super::arena::Arena;
use super::group::{Entry, Groups};
use super::key::EncodedKey;
use super::passes::{Pass, for_each_pass};
use crate::base::{Data, Key, Result};
use crate::codec::{Decoder, encode};
use crate::plan::ShuffleOutput;
use crate::schedule::Task;
use crate::store::Window;

/// One input of a join.
#[derive(Clone, Copy)]
pub(crate) struct Side<'e> {
    pub rows: &'e ShuffleOutput,
    /// Whether its rows come out even if the other side lacks their key.
    pub outer: bool,
}

/// Emits each pair of rows with one key, each unmatched row of an outer side, and their size.
///
/// The side with fewer rows is grouped and the other streams past it. The choice is made for the
/// whole join, so that the order of a key's pairs does not depend on the budget or on a key filter.
pub(crate) fn join<K: Key, V: Data, W: Data>(
    task: &Task,
    [left, right]: [Side<'_>; 2],
    partition: usize,
    mut emit: impl FnMut(K, Option<V>, Option<W>, usize) -> Result<()>,
) -> Result<()> {
    if right.rows.rows <= left.rows.rows {
        build_and_probe(
            task,
            right,
            left,
            partition,
            #[inline(always)]
            |key, w, v, size| emit(key, v, w, size),
        )
    } else {
        build_and_probe(task, left, right, partition, emit)
    }
}

fn build_and_probe<K: Key, B: Data, P: Data>(
    task: &Task,
    build: Side<'_>,
    probe: Side<'_>,
    partition: usize,
    mut emit: impl FnMut(K, Option<B>, Option<P>, usize) -> Result<()>,
) -> Result<()> {
    let mut groups = Groups::<K, 1>::new(task);
    let mut window = Window::default();
    // Each row is decoded afresh for each pair, so neither keys nor values need be `Clone`.
    let mut emit = inlined(
        #[inline(always)]
        |key: &[u8], built: Option<&mut Decoder<'_>>, probed: Option<&[u8]>| {
            let before = built.as_ref().map_or(0, |values| values.rest().len());
            let (built, after) = match built {
                Some(values) => (Some(values.read()?), values.rest().len()),
                None => (None, 0),
            };
            let size = key.len() + before - after + probed.map_or(0, <[u8]>::len);
            let probed = probed.map(|value| Decoder::new(value).read()).transpose()?;
            emit(Decoder::new(key).read()?, built, probed, size)
        },
    );

    for_each_pass(task, &[build.rows, probe.rows], partition, &mut |pass| {
        look_up(
            pass,
            &mut groups,
            #[inline(always)]
            |key, value, found| match found {
                Some((arena, entry)) => arena.read(
                    &entry.spans[0],
                    &mut window,
                    #[inline(always)]
                    |values| {
                        each_value(
                            values,
                            #[inline(always)]
                            |built| emit(key, Some(built), Some(value)),
                        )
                    },
                ),
                None if probe.outer => emit(key, None, Some(value)),
                None => Ok(()),
            },
        )?;

        let mut encoded = Vec::new();
        for (key, entry) in groups.table.drain().take_while(|_| build.outer).filter(|(_, entry)| !entry.matched) {
            encoded.clear();
            encode(&key, &mut encoded)?;
            groups.arena.read(&entry.spans[0], &mut window, |values| {
                each_value(values, |built| emit(&encoded, Some(built), None))
            })?;
        }
        Ok(())
    })
}

/// Which rows [`filter_by_keys`] keeps.
#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    Matched,
    /// The first row of each key that is matched.
    FirstMatched,
    Unmatched,
}

/// Emits the rows of the first input by whether the second has their key, and their size.
pub(crate) fn filter_by_keys<K: Key, V: Data>(
    task: &Task,
    [rows, keys]: [&ShuffleOutput; 2],
    partition: usize,
    wanted: Wanted,
    mut emit: impl FnMut(K, V, usize) -> Result<()>,
) -> Result<()> {
    let mut groups = Groups::<K, 1>::new(task);
    for_each_pass(task, &[keys, rows], partition, &mut |pass| {
        look_up(
            pass,
            &mut groups,
            #[inline(always)]
            |key, value, found| match (wanted, found) {
                (Wanted::Matched, Some(_))
                | (Wanted::FirstMatched, Some((_, Entry { matched: false, .. })))
                | (Wanted::Unmatched, None) => {
                    emit(Decoder::new(key).read()?, Decoder::new(value).read()?, key.len() + value.len())
                }
                _ => Ok(()),
            },
        )?;
        groups.table.drain().for_each(drop);
        Ok(())
    })
}

/// Loads the first input of `pass`, and calls `visit` with each encoded key and value of the second
/// that this pass can settle, and with its key's entry, which is marked as matched afterwards.
#[inline(always)]
fn look_up<K: Key>(
    pass: &mut Pass<'_>,
    groups: &mut Groups<K, 1>,
    mut visit: impl FnMut(&[u8], &[u8], Option<(&Arena, &Entry<1>)>) -> Result<()>,
) -> Result<()> {
    groups.load(pass)?;
    pass.read(1, &mut |mut rows, overflow| {
        while !rows.is_empty() {
            let (key, value) = (EncodedKey::<K>::read(&mut rows)?, rows.skip()?);
            let hash = groups.table.hash(&key);
            match groups.table.find(hash, |known| key.is(known)) {
                Some(entry) => {
                    visit(key.encoded, value, Some((&groups.arena, entry)))?;
                    entry.matched = true;
                }
                None if groups.closed => overflow.push(1, hash, key.encoded, value)?,
                None => visit(key.encoded, value, None)?,
            }
        }
        Ok(())
    })
}

/// Lets a closure have an attribute, which only an argument may.
fn inlined<F>(closure: F) -> F {
    closure
}

/// `read` must take one value each time.
#[inline(always)]
fn each_value(values: &[u8], mut read: impl FnMut(&mut Decoder<'_>) -> Result<()>) -> Result<()> {
    let mut values = Decoder::new(values);
    while !values.is_empty() {
        read(&mut values)?;
    }
    Ok(())
}
