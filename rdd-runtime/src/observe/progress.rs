//! A bar on the terminal for each running stage.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use super::RunningStage;

const REDRAW: Duration = Duration::from_millis(100);

pub(super) struct Progress {
    after: Duration,
    /// Made for the first bar. It draws nothing unless stderr is a terminal.
    all: Option<MultiProgress>,
    bars: BTreeMap<u64, ProgressBar>,
    drawn: Instant,
}

impl Progress {
    pub fn new(after: Duration) -> Self {
        Self { after, all: None, bars: BTreeMap::new(), drawn: Instant::now() }
    }

    pub fn draw(&mut self, running: &[Arc<RunningStage>]) {
        if self.drawn.elapsed() < REDRAW {
            return;
        }
        self.drawn = Instant::now();
        for stage in running.iter().filter(|stage| stage.job_started.elapsed() >= self.after) {
            let bar = self.bars.entry(stage.id).or_insert_with(|| {
                // The message is cut to the terminal's width, so what matters most comes first.
                let style = ProgressStyle::with_template("[{bar:5}] {wide_msg}")
                    .expect("a valid template")
                    .progress_chars("=> ");
                self.all.get_or_insert_default().add(ProgressBar::new(stage.tasks as u64).with_style(style))
            });
            let (done, rows) = stage.progress();
            let rate = HumanCount((rows as f64 / stage.started.elapsed().as_secs_f64()) as u64);
            let (site, spilled) = (stage.site, ByteSize(stage.usage.bytes_spilled.load(Relaxed)));
            bar.set_message(format!(
                "{} {} rows, {rate}/s, {spilled} spilled, {done}/{} tasks, {}:{}",
                site.operator,
                HumanCount(rows),
                stage.tasks,
                site.file,
                site.line
            ));
            bar.set_position(done as u64);
        }
    }

    pub fn remove(&mut self, stage: u64) {
        if let (Some(bar), Some(all)) = (self.bars.remove(&stage), &self.all) {
            bar.finish_and_clear();
            all.remove(&bar);
        }
    }
}
