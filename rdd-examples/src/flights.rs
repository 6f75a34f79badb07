//! Joins over CSV files, and a database connection for each partition.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rdd_runtime::prelude::*;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use serde::Deserialize;

use crate::input::Input;

const SAMPLE: &[(&str, &str)] = &[
    ("flights.csv", include_str!("../data/flights/flights.csv")),
    ("airlines.csv", include_str!("../data/flights/airlines.csv")),
    ("airports.csv", include_str!("../data/flights/airports.csv")),
    ("planes.csv", include_str!("../data/flights/planes.csv")),
];

/// Reports departure delays by airline in the nycflights13 tables, and stores those of each route in SQLite
#[derive(clap::Args)]
pub struct Args {
    /// A folder with flights.csv, airlines.csv, airports.csv and planes.csv [default: a made-up sample]
    dir: Option<PathBuf>,
    /// A new SQLite file for the table `routes` [default: a temporary one]
    #[arg(long, value_name = "FILE")]
    database: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Flight {
    carrier: String,
    tailnum: Option<String>,
    origin: String,
    dest: String,
    dep_delay: Option<f64>,
}

#[derive(Deserialize)]
struct Airline {
    carrier: String,
    name: String,
}

#[derive(Deserialize)]
struct Airport {
    faa: String,
}

#[derive(Deserialize)]
struct Plane {
    tailnum: String,
}

/// Minutes of delay, over so many flights.
type Delays = (f64, u32);

fn add(a: Delays, b: Delays) -> Delays {
    (a.0 + b.0, a.1 + b.1)
}

pub fn run(cx: &RddContext, args: Args, out: &mut impl Write) -> crate::Result {
    let input = Input::new(cx, args.dir.into_iter().collect(), SAMPLE)?;
    let table = |name: &str| input.paths[0].join(name).with_extension("csv");
    let flights = cx.csv_file::<Flight>(table("flights")).null("NA");
    let airlines = cx.csv_file::<Airline>(table("airlines")).map(|airline| (airline.carrier, airline.name));
    let airports = cx.csv_file::<Airport>(table("airports")).map(|airport| (airport.faa, ()));
    let planes = cx.csv_file::<Plane>(table("planes")).map(|plane| (plane.tailnum, ()));

    let with_plane = pipeline!(flights.filter_map(|flight| Some((flight.tailnum?, ()))).semi_join(&planes).count())?;
    let astray = pipeline!(flights.map(|flight| (flight.dest, ())).subtract_by_key(&airports).count())?;
    writeln!(out, "{} flights: {with_plane} by a known plane, {astray} to an unknown airport\n", flights.count()?)?;

    let ranking = pipeline!(
        flights
            .filter_map(|flight| Some((flight.carrier, (flight.dep_delay?, 1))))
            .reduce_by_key(add)
            .join(&airlines)
            .map(|(_, ((minutes, count), name))| (OrderedFloat(minutes / f64::from(count)), count, name))
            .top(100)
    )?;
    for (mean, count, name) in &ranking {
        writeln!(out, "{mean:8.3} min {count:7} flights  {name}")?;
    }
    if let Some((mean, count, name)) = ranking.first() {
        writeln!(out, "\nWorst mean delay: {name}, {mean:.3} minutes over {count} flights")?;
    }

    let routes = pipeline!(
        flights.filter_map(|flight| Some(((flight.origin, flight.dest), (flight.dep_delay?, 1)))).reduce_by_key(add)
    );
    let temporary = tempfile::tempdir()?;
    let database = cx.once(|| args.database.unwrap_or_else(|| temporary.path().join("flights.sqlite")))?;
    cx.once(|| create(&database).map_err(|error| format!("cannot create {}: {error}", database.display())))??;
    routes.try_for_each_partition(|rows| insert(&database, rows))?;
    Ok(writeln!(out, "{} routes are in the table `routes` of {}", routes.count()?, database.display())?)
}

fn create(database: &Path) -> crate::Result {
    std::fs::File::create_new(database)?;
    let table =
        "CREATE TABLE routes (origin TEXT, dest TEXT, flights INTEGER, mean_delay REAL, PRIMARY KEY (origin, dest))";
    Ok(Connection::open(database)?.execute_batch(table)?)
}

/// If anything above fails, `rows` unwinds, so half a partition is never committed.
fn insert(database: &Path, rows: Rows<((String, String), Delays)>) -> rusqlite::Result<()> {
    let mut connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // SQLite has one writer at a time, so partitions take turns.
    connection.busy_timeout(Duration::from_secs(60))?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for ((origin, dest), (minutes, count)) in rows {
        let mut insert = transaction.prepare_cached("INSERT INTO routes VALUES (?, ?, ?, ?)")?;
        insert.execute((origin, dest, count, minutes / f64::from(count)))?;
    }
    transaction.commit()
}
