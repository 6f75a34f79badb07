//! Which rows of a file a piece reads.

use std::ops::Range;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, RowSelection};

use super::within::Statistics;
use crate::io::Piece;
use crate::io::within::Test;
use crate::observe::Unread;

pub(super) struct Wanted {
    pub groups: Vec<usize>,
    /// The numbers of the rows in the file.
    pub rows: Vec<Range<u64>>,
    /// The same among the rows of `groups`, unless they are all of those.
    pub selection: Option<RowSelection>,
}

/// The rows of the groups that start in `piece`, without those that statistics show to fail one of `tests`.
pub(super) fn wanted_rows(piece: &Piece<'_>, metadata: &ArrowReaderMetadata, tests: &[(usize, Test<'_>)]) -> Wanted {
    let statistics = Vec::from_iter(tests.iter().filter_map(|&(column, test)| Statistics::of(metadata, column, test)));
    let pass_over =
        |what, count| piece.source.passed_over().iter().for_each(|passed_over| passed_over.add(what, count));
    let all = metadata.metadata().row_groups();
    // Groups are placed by their number, which is as good as by their offset and always in order.
    let place = |group: usize| (u128::from(piece.file.len) * (2 * group as u128 + 1) / (2 * all.len() as u128)) as u64;

    let (mut groups, mut rows, mut selected) = (Vec::new(), Vec::new(), Vec::new());
    let (mut end, mut rows_of_groups, mut skips_pages) = (0, 0, false);
    for (group, len) in all.iter().map(|group| group.num_rows() as u64).enumerate() {
        let start = end;
        end = u64::saturating_add(start, len);
        if !piece.range.contains(&place(group)) {
            continue;
        }
        if statistics.iter().any(|column| column.rules_out_group(group)) {
            pass_over(Unread::RowGroup, 1);
            continue;
        }
        let pages = Vec::from_iter(statistics.iter().filter_map(|column| column.pages_ruled_out(group)).flatten());
        pass_over(Unread::Page, pages.len());
        skips_pages |= !pages.is_empty();
        for left in gaps_between(pages, len) {
            rows.push(start + left.start..start + left.end);
            selected.push((rows_of_groups + left.start) as usize..(rows_of_groups + left.end) as usize);
        }
        groups.push(group);
        rows_of_groups += len;
    }
    let selection =
        skips_pages.then(|| RowSelection::from_consecutive_ranges(selected.into_iter(), rows_of_groups as usize));
    Wanted { groups, rows, selection }
}

/// The parts of `0..len` that none of `ranges` has.
fn gaps_between(mut ranges: Vec<Range<u64>>, len: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let (mut gaps, mut start) = (Vec::new(), 0);
    for range in ranges.into_iter().chain(std::iter::once(len..len)) {
        gaps.extend((start < range.start).then_some(start..range.start));
        start = start.max(range.end);
    }
    gaps
}
