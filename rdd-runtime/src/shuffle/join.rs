//! The hash join under all four joins.

use super::STRETCH_BYTES;
use super::arena::Arena;
use super::group::{Entry, Groups};
use super::key::EncodedKey;
use super::passes::{Pass, for_each_pass};
use crate::base::{Key, Result};
use crate::codec::encode;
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

/// Takes an encoded key and a value from each side. A side that lacks the key has no bytes.
type Emit<'e> = &'e mut dyn FnMut(&[u8], &[u8], &[u8]) -> Result<()>;

/// Emits each pair of rows with one key, and each unmatched row of an outer side.
///
/// The side with fewer rows is grouped and the other streams past it. The choice is made for the
/// whole join, so that the order of a key's pairs does not depend on the budget or on a key filter.
pub(crate) fn join<K: Key>(task: &Task, [left, right]: [Side<'_>; 2], partition: usize, emit: Emit<'_>) -> Result<()> {
    let builds_right = right.rows.rows <= left.rows.rows;
    let (build, probe) = if builds_right { (right, left) } else { (left, right) };
    let mut emit = |key: &[u8], built: &[u8], probed: &[u8]| {
        if builds_right { emit(key, probed, built) } else { emit(key, built, probed) }
    };
    let mut groups = Groups::<K, 1>::new(task);
    let mut window = Window::default();

    for_each_pass(task, &[build.rows, probe.rows], partition, &mut |pass| {
        look_up(
            pass,
            &mut groups,
            #[inline(always)]
            |key, value, found| match found {
                Some((arena, entry)) => arena.each_value(&entry.spans[0], &mut window, |built| emit(key, built, value)),
                None if probe.outer => emit(key, &[], value),
                None => Ok(()),
            },
        )?;

        let mut encoded = Vec::new();
        for (key, entry) in groups.table.drain().take_while(|_| build.outer).filter(|(_, entry)| !entry.matched) {
            encoded.clear();
            encode(&key, &mut encoded)?;
            groups.arena.each_value(&entry.spans[0], &mut window, |built| emit(&encoded, built, &[]))?;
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

/// Calls `visit` with stretches of the rows of the first input, by whether the second has their key.
pub(crate) fn filter_by_keys<K: Key>(
    task: &Task,
    [rows, keys]: [&ShuffleOutput; 2],
    partition: usize,
    wanted: Wanted,
    visit: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut stretch = Vec::new();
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
                    stretch.extend_from_slice(key);
                    stretch.extend_from_slice(value);
                    if stretch.len() < STRETCH_BYTES { Ok(()) } else { visit(&stretch).map(|()| stretch.clear()) }
                }
                _ => Ok(()),
            },
        )?;
        groups.table.drain().for_each(drop);
        visit(&stretch).map(|()| stretch.clear())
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
