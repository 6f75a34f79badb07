//! Schemas: a struct's name and the names of its fields, which rows refer to by a four-byte id.
//!
//! An id is a hash of the names, so it means the same in every process. Each process keeps the schemas
//! that it has seen or been sent, and an encoded value can be copied without being decoded. The tables
//! only grow, so reading them takes no lock. An enum's variant is a schema without fields.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::binding::{Bindings, is_derived_visitor};
use super::{Decoder, Error, Result, encode};
use crate::base::lock;

const CHAINS: usize = 1 << 12;
/// A hand-written `Serialize` may pick other fields for every row. Past this many schemas for one name,
/// its rows are written as maps.
const MOST_SCHEMAS_OF_A_NAME: usize = 256;

static BY_ID: [OnceLock<&'static Schema>; CHAINS] = [const { OnceLock::new() }; CHAINS];
static BY_ADDRESS: [OnceLock<Box<Prefix>>; CHAINS] = [const { OnceLock::new() }; CHAINS];
/// In the order in which this process learnt of them.
static ALL: Mutex<Vec<&'static Schema>> = Mutex::new(Vec::new());

pub(super) struct Schema {
    pub id: u32,
    pub name: String,
    pub fields: Vec<String>,
    pub bindings: Bindings,
    /// For a variant: the address of the first list of variants that has been found to have it.
    found_in: AtomicUsize,
    next_in_chain: OnceLock<&'static Schema>,
}

impl Schema {
    #[inline(always)]
    pub fn with_id(id: u32) -> Option<&'static Self> {
        let mut schema = *BY_ID[id as usize % CHAINS].get()?;
        while schema.id != id {
            schema = schema.next_in_chain.get()?;
        }
        Some(schema)
    }

    /// Fails if this is a variant that the visitor `V` does not list. With `#[serde(other)]`, it would become that one.
    #[inline(always)]
    pub fn check_is_among<V>(&self, variants: &'static [&'static str]) -> Result<()> {
        if self.found_in.load(Relaxed) == variants.as_ptr().addr() {
            return Ok(());
        }
        self.look_among(variants, std::any::type_name::<V>())
    }

    #[inline(never)]
    fn look_among(&self, variants: &'static [&'static str], visitor: &str) -> Result<()> {
        if is_derived_visitor(visitor) && !variants.contains(&&*self.name) {
            let name = &self.name;
            return Err(Error::new(format_args!(
                "an enum writes the variant `{name}`, but reads only {variants:?}; make its `rename` or `skip` two-way"
            )));
        }
        // Enums may share a name, and then take turns here. Only the first is kept, so that threads do not contend.
        _ = self.found_in.compare_exchange(0, variants.as_ptr().addr(), Relaxed, Relaxed);
        Ok(())
    }

    fn intern(name: String, fields: Vec<String>) -> Result<&'static Self> {
        let id = foldhash::quality::FixedState::default().hash_one((&name, &fields)) as u32;
        let mut all = lock(&ALL);
        if let Some(known) = Self::with_id(id) {
            if known.name != name || known.fields != fields {
                let other = &known.name;
                return Err(Error::new(format_args!(
                    "`{name}` and `{other}` hash alike; give one a `#[serde(rename)]`"
                )));
            }
            return Ok(known);
        }
        let mut link = &BY_ID[id as usize % CHAINS];
        while let Some(earlier) = link.get() {
            link = &earlier.next_in_chain;
        }
        let schema = Self {
            id,
            name,
            fields,
            bindings: Bindings::default(),
            found_in: AtomicUsize::new(0),
            next_in_chain: OnceLock::new(),
        };
        Ok(all.push_mut(link.get_or_init(|| Box::leak(Box::new(schema)))))
    }
}

/// Appends the schemas that this process knows, but for the first `known`, and returns the number of all.
pub(crate) fn export_schemas(known: usize, out: &mut Vec<u8>) -> crate::base::Result<usize> {
    let all = lock(&ALL).clone();
    all[known..].iter().try_for_each(|schema| encode(&(&schema.name, &schema.fields), out))?;
    Ok(all.len())
}

/// Learns what [`export_schemas`] has written in another process.
pub(crate) fn import_schemas(exported: &[u8]) -> crate::base::Result<()> {
    let mut schemas = Decoder::new(exported);
    while !schemas.is_empty() {
        let (name, fields) = schemas.read()?;
        Schema::intern(name, fields)?;
    }
    Ok(())
}

/// The names that a struct has shown so far, as a node in a tree of all such.
///
/// serde shows a struct's names one by one, for every row. Following them by their addresses finds the
/// schema with one comparison for each.
pub(super) struct Prefix {
    last_name: &'static str,
    parent: Option<&'static Prefix>,
    first_child: OnceLock<Box<Prefix>>,
    next_sibling: OnceLock<Box<Prefix>>,
    schema_id: OnceLock<u32>,
    /// For a root: how many schemas there are below it.
    schemas: AtomicUsize,
}

impl Prefix {
    /// The start of a struct or variant with this name.
    #[inline(always)]
    pub fn root(name: &'static str) -> &'static Self {
        let chain = (name.as_ptr().addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - CHAINS.ilog2());
        Self::among(&BY_ADDRESS[chain as usize], name, None)
    }

    #[inline(always)]
    pub fn has_too_many_schemas(&self) -> bool {
        self.schemas.load(Relaxed) > MOST_SCHEMAS_OF_A_NAME
    }

    #[inline(always)]
    pub fn then(&'static self, field: &'static str) -> &'static Self {
        Self::among(&self.first_child, field, Some(self))
    }

    /// The id of the schema that has these names and no more.
    #[inline(always)]
    pub fn schema_id(&'static self) -> Result<u32> {
        match self.schema_id.get() {
            Some(id) => Ok(*id),
            None => self.make_schema(),
        }
    }

    #[inline(always)]
    fn among(first: &'static OnceLock<Box<Self>>, name: &'static str, parent: Option<&'static Self>) -> &'static Self {
        match first.get() {
            Some(prefix) if std::ptr::eq(prefix.last_name, name) => prefix,
            _ => Self::find_or_add(first, name, parent),
        }
    }

    #[inline(never)]
    fn find_or_add(
        mut link: &'static OnceLock<Box<Self>>,
        name: &'static str,
        parent: Option<&'static Self>,
    ) -> &'static Self {
        loop {
            let prefix = link.get_or_init(|| {
                Box::new(Self {
                    last_name: name,
                    parent,
                    first_child: OnceLock::new(),
                    next_sibling: OnceLock::new(),
                    schema_id: OnceLock::new(),
                    schemas: AtomicUsize::new(0),
                })
            });
            if std::ptr::eq(prefix.last_name, name) {
                return prefix;
            }
            link = &prefix.next_sibling;
        }
    }

    #[cold]
    fn make_schema(&'static self) -> Result<u32> {
        let (mut root, mut fields) = (self, Vec::new());
        while let Some(parent) = root.parent {
            fields.push(root.last_name.to_owned());
            root = parent;
        }
        fields.reverse();
        root.schemas.fetch_add(1, Relaxed);
        let id = Schema::intern(root.last_name.to_owned(), fields)?.id;
        Ok(*self.schema_id.get_or_init(|| id))
    }
}
