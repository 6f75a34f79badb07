//! Public data with known answers. `.ci/run` installs it.

mod common;

use std::collections::HashMap;
use std::path::Path;

use common::{LARGE, context};
use rdd_runtime::Result;
use rdd_runtime::prelude::*;
use serde::Deserialize;

#[test]
#[ignore = "needs Debian's dict-gcide"]
fn the_dictionary() -> Result<()> {
    let lines = context(LARGE).text_file("/usr/share/dictd/gcide.dict.dz").lossy();
    assert_eq!(pipeline!(lines.count())?, 1_204_191);
    let mended = pipeline!(
        lines.zip_with_index().filter(|(line, _)| line.contains('\u{fffd}')).map(|(_, index)| index + 1).collect()
    )?;
    assert_eq!(mended, [110_764, 1_056_803, 1_140_091]);
    Ok(())
}

#[test]
#[ignore = "needs Debian's ieee-data"]
fn the_registry_of_network_vendors() -> Result<()> {
    #[derive(Deserialize)]
    struct Vendor {
        organization_name: String,
        organization_address: String,
    }
    for partitions in [1, 2, 7] {
        let vendors = context(LARGE).csv_file::<Vendor>("/usr/share/ieee-data/oui.csv").partitions(partitions);
        assert_eq!(vendors.count()?, 32_530);
        assert_eq!(
            pipeline!(
                vendors.filter(|v| v.organization_name.contains('\n') || v.organization_address.contains('\n')).count()
            )?,
            8
        );
        assert_eq!(pipeline!(vendors.map(|vendor| vendor.organization_name).count_by_value())?["Apple, Inc."], 1_053);
    }
    Ok(())
}

#[test]
#[ignore = "needs the nycflights13 tables in the folder that NYCFLIGHTS13 names"]
fn the_flights_from_new_york() -> Result<()> {
    #[derive(Deserialize)]
    struct Flight {
        origin: String,
        dest: String,
        carrier: String,
        tailnum: String,
        dep_delay: Option<f64>,
    }
    let folder = std::env::var("NYCFLIGHTS13").unwrap();
    for partitions in [1, 2, 7] {
        let cx = RddContext::builder().partitions(partitions).build()?;
        let path = |name: &str| Path::new(&folder).join(name);
        let lookup = |file, key: &'static str| {
            cx.csv_file::<HashMap<String, String>>(path(file)).key_by(move |row| row[key].clone())
        };
        let flights = cx.csv_file::<Flight>(path("flights.csv")).null("NA");

        let origins = pipeline!(flights.map(|flight| (flight.origin, 1)).reduce_by_key(|a, b| a + b).take_ordered(9))?;
        assert_eq!(
            origins,
            [("EWR", 120_835), ("JFK", 111_279), ("LGA", 104_662)].map(|(origin, n)| (origin.to_owned(), n))
        );
        assert_eq!(pipeline!(flights.filter(|flight| flight.dep_delay.is_none()).count())?, 8_255);
        assert_eq!(
            pipeline!(flights.map(|flight| (flight.tailnum, ())).join(&lookup("planes.csv", "tailnum")).count())?,
            284_170
        );
        assert_eq!(
            pipeline!(flights.map(|flight| (flight.dest, ())).subtract_by_key(&lookup("airports.csv", "faa")).count())?,
            7_602
        );
        let worst = pipeline!(
            flights
                .filter_map(|flight| Some((flight.carrier, (flight.dep_delay?, 1.0))))
                .reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1))
                .broadcast_join(&lookup("airlines.csv", "carrier"))
                .map(|(_, ((sum, n), airline))| (
                    OrderedFloat(sum / n),
                    format!("{} {:.3} {n}", airline["name"], sum / n)
                ))
                .max()
        )?;
        assert_eq!(worst.1, "Frontier Airlines Inc. 20.216 682");
    }
    Ok(())
}
