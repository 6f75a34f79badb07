//! Parquet's encoding of small numbers: runs of one number, and groups of eight that are packed into bits.

const GROUP: usize = 8;
/// So many packed groups have a header of one byte.
const MOST_PACKED_GROUPS: usize = 63;
/// A shorter run saves little, and is slower to read than packed groups.
const LEAST_RUN_GROUPS: usize = 4;

/// The bits that numbers up to `most` need.
pub(super) fn bit_width(most: usize) -> u32 {
    (usize::BITS - most.leading_zeros()).max(1)
}

/// Appends `numbers`, each of which fits `width` bits.
pub(super) fn encode<N: Copy + Eq + Into<u16>>(mut numbers: &[N], width: u32, out: &mut Vec<u8>) {
    while !numbers.is_empty() {
        let run = run_len(numbers, usize::MAX);
        if run >= LEAST_RUN_GROUPS * GROUP || run == numbers.len() {
            write_header(run << 1, out);
            out.extend_from_slice(&numbers[0].into().to_le_bytes()[..width.div_ceil(8) as usize]);
            numbers = &numbers[run..];
            continue;
        }
        let starts_run =
            |group: usize| run_len(&numbers[group * GROUP..], LEAST_RUN_GROUPS) >= LEAST_RUN_GROUPS * GROUP;
        let most = numbers.len().div_ceil(GROUP).min(MOST_PACKED_GROUPS);
        let groups = (1..most).find(|&group| starts_run(group)).unwrap_or(most);
        let packed;
        (packed, numbers) = numbers.split_at(numbers.len().min(groups * GROUP));
        write_header(groups << 1 | 1, out);
        pack(packed, width, out);
    }
}

/// How many of `numbers` are the same as the first, in up to `most_groups` whole groups or to the end.
#[inline(always)]
fn run_len<N: Copy + Eq>(numbers: &[N], most_groups: usize) -> usize {
    let (same, (groups, rest)) = ([numbers[0]; GROUP], numbers.as_chunks::<GROUP>());
    let whole = groups.iter().take(most_groups).take_while(|group| **group == same).count();
    if whole == groups.len() && *rest == same[..rest.len()] { numbers.len() } else { whole * GROUP }
}

/// Appends the numbers from the lowest bit up, with zeros to fill the last group.
pub(super) fn pack<N: Copy + Into<u16>>(numbers: &[N], width: u32, out: &mut Vec<u8>) {
    let join = |half: &[N]| half.iter().rev().fold(0u64, |bits, &number| bits << width | u64::from(number.into()));
    let mut append = |low: &[N], high: &[N]| {
        let bits = u128::from(join(low)) | u128::from(join(high)) << (4 * width);
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(out.len() - size_of::<u128>() + width as usize);
    };
    let (groups, rest) = numbers.as_chunks::<GROUP>();
    groups.iter().for_each(|group| append(&group[..4], &group[4..]));
    if !rest.is_empty() {
        let (low, high) = rest.split_at(rest.len().min(4));
        append(low, high);
    }
}

/// Seven bits to a byte, the lowest first.
fn write_header(mut header: usize, out: &mut Vec<u8>) {
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
}
