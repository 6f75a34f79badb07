//! Scans, copies and shuffles of one table.

mod columns;
mod copies;
mod scans;
mod shuffles;
mod untuned;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tables::run(|job, input, output| {
        Some(match job {
            "aggregate" => scans::aggregate(input),
            "filter" => scans::filter(input),
            "search" => scans::search(input),
            "aggregate-plain" => scans::aggregate_with_plain_methods(input),
            "wide" => untuned::wide(input),
            "nested" => untuned::nested(input),
            "integer-column" => columns::integer(input),
            "date-column" => columns::date(input),
            "decimal-column" => columns::decimal(input),
            "copy-to-csv" => copies::to_csv(input, output),
            "copy-to-jsonl" => copies::to_json_lines(input, output),
            "copy-to-parquet" => copies::to_parquet(input, output),
            "sort-to-parquet" => copies::sorted_to_parquet(input, output),
            "days-to-parquet" => copies::days_to_parquet(input, output),
            "shuffle-structs" => shuffles::structs(input),
            "shuffle-tuples" => shuffles::tuples(input),
            _ => return None,
        })
    })
}
