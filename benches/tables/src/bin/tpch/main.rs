//! TPC-H's queries, with the parameters of its official answers. Queries 1 and 6 are among the scans of `tables`.
//!
//! What is left of a small table is collected and looked up in closures. Large tables meet in joins.

/// Like [`tables::scan`], for the two formats that all tables are made in.
macro_rules! scan {
    ($input:expr, $table:literal as $row:ty => $($chain:tt)*) => {{
        let (cx, path) = (&$input.cx, $input.folder.join($table));
        match $input.format {
            tables::Format::Parquet => pipeline!(cx.parquet_file::<$row>(path.with_extension("parquet")) $($chain)*),
            _ => pipeline!(cx.csv_file::<$row>(path.with_extension("csv")) $($chain)*),
        }
    }};
}

mod customers;
mod lookups;
mod markets;
mod orders;
mod parts;
mod suppliers;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tables::run(|job, input, _| {
        Some(match job {
            "q2" => suppliers::q2(input),
            "q3" => orders::q3(input),
            "q4" => orders::q4(input),
            "q5" => markets::q5(input),
            "q7" => markets::q7(input),
            "q8" => markets::q8(input),
            "q9" => markets::q9(input),
            "q10" => customers::q10(input),
            "q11" => parts::q11(input),
            "q12" => orders::q12(input),
            "q13" => customers::q13(input),
            "q14" => parts::q14(input),
            "q15" => suppliers::q15(input),
            "q16" => parts::q16(input),
            "q17" => parts::q17(input),
            "q18" => orders::q18(input),
            "q19" => parts::q19(input),
            "q20" => suppliers::q20(input),
            "q21" => suppliers::q21(input),
            "q22" => customers::q22(input),
            _ => return None,
        })
    })
}
