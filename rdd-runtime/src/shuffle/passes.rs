//! Reading a partition bucket by bucket, and again for the rows that found no room.

use std::rc::Rc;

use crate::base::Result;
use crate::codec::Decoder;
use crate::plan::ShuffleOutput;
use crate::schedule::Task;
use crate::store::{Blocks, Bucket, Window, Writer};

/// Sub-buckets per input in an overflow.
const FAN: usize = 16;

/// One pass over the same bucket of each input.
pub(super) struct Pass<'p> {
    /// How many overflows these rows have been through.
    pub depth: u64,
    buckets: &'p [Bucket<'p>],
    window: &'p mut Window,
    overflow: Overflow<'p>,
}

/// Rows for a later pass. Once a key has a row here, all its later rows must come here too.
pub(super) struct Overflow<'p> {
    task: &'p Task,
    inputs: usize,
    writer: Option<Writer>,
    used: [bool; FAN],
}

impl<'p> Pass<'p> {
    /// Calls `visit` with each stretch of the rows of one input.
    pub fn read(
        &mut self,
        input: usize,
        visit: &mut dyn FnMut(Decoder<'_>, &mut Overflow<'p>) -> Result<()>,
    ) -> Result<()> {
        self.buckets[input].read(self.window, &mut |rows| {
            self.overflow.task.poll()?;
            visit(Decoder::new(rows), &mut self.overflow)
        })
    }
}

impl Overflow<'_> {
    /// Sets aside an encoded row of `input`, whose key has `hash` in this pass's table.
    pub fn push(&mut self, input: usize, hash: u64, key: &[u8], value: &[u8]) -> Result<()> {
        // The table itself uses the lowest and the highest bits.
        let sub_bucket = (hash >> 40) as usize % FAN;
        self.used[sub_bucket] = true;
        let writer = self.writer.get_or_insert_with(|| Writer::small(&self.task.scratch, self.inputs * FAN));
        writer.push_raw(input * FAN + sub_bucket, &[key, value])
    }
}

/// Calls `visit` for each pass over `partition` of `inputs`, which have one placement.
pub(super) fn for_each_pass(
    task: &Task,
    inputs: &[&ShuffleOutput],
    partition: usize,
    visit: &mut dyn FnMut(&mut Pass<'_>) -> Result<()>,
) -> Result<()> {
    let mut window = Window::default();
    let mut run = |buckets: &[Bucket<'_>], depth, waiting: &mut Vec<(Rc<Blocks>, usize, u64)>| -> Result<()> {
        let overflow = Overflow { task, inputs: inputs.len(), writer: None, used: [false; FAN] };
        let mut pass = Pass { depth, buckets, window: &mut window, overflow };
        visit(&mut pass)?;
        let Overflow { writer: Some(writer), used, .. } = pass.overflow else { return Ok(()) };
        let blocks = Rc::new(writer.finish()?);
        waiting.extend((0..FAN).filter(|&index| used[index]).map(|index| (blocks.clone(), index, depth + 1)));
        Ok(())
    };

    let mut each_input: Vec<_> = inputs.iter().map(|input| input.stored.buckets(partition)).collect();
    let (mut buckets, mut waiting) = (Vec::new(), Vec::new());
    loop {
        buckets.clear();
        buckets.extend(each_input.iter_mut().filter_map(Iterator::next));
        if buckets.is_empty() {
            return Ok(());
        }
        run(&buckets, 0, &mut waiting)?;
        while let Some((blocks, index, depth)) = waiting.pop() {
            let sub_buckets: Vec<_> = (0..inputs.len()).map(|input| blocks.bucket(input * FAN + index)).collect();
            run(&sub_buckets, depth, &mut waiting)?;
        }
    }
}
