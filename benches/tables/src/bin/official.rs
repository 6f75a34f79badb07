//! `official N` prints the SQL of TPC-H's query `N`, a form feed, and its answer at scale factor 1.

use tpchgen::q_and_a::QueryAndAnswer;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let official = QueryAndAnswer::new(std::env::args().nth(1).ok_or("name a query")?.parse()?, 1.0)?;
    println!("{}\x0c{}", official.query(), official.answer());
    Ok(())
}
