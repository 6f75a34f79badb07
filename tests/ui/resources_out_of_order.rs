use std::fs::File;

use rdd_runtime::prelude::*;

fn sizes(files: &Rdd<(File, File)>) {
    let _ = pipeline!(files.map(|(_lock, file)| file.metadata().is_ok()).count());
}

fn main() {}
