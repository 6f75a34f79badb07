//! The flags that all examples take.

use rdd_runtime::{Builder, RddContext};

#[derive(clap::Args)]
pub struct Settings {
    /// How many tasks run at once [default: RDD_THREADS, or the cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// The memory budget, such as 256M or 2GiB [default: RDD_MEMORY, or half of RAM]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
}

impl Settings {
    pub fn builder(&self) -> Builder {
        self.over(RddContext::builder())
    }

    /// `builder`, with what the flags set instead.
    pub fn over(&self, builder: Builder) -> Builder {
        let builder = self.threads.into_iter().fold(builder, Builder::threads);
        self.memory.into_iter().fold(builder, Builder::memory)
    }
}

fn size(text: &str) -> crate::Result<usize> {
    Ok(parse_size::Config::new().with_binary().parse_size(text)?.try_into()?)
}
