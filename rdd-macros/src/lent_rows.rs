//! Sources whose rows borrow from their file, or from the store.
//!
//! `Line<'_>` is a different type for each record, so it cannot be a method's type argument. The macro turns
//! `.csv_file::<Line<'_>>(path)` into a call that names the whole family of those types.

use proc_macro2::{Ident, Span, TokenTree};
use quote::quote_spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, parse_quote_spanned};

use crate::operators::Kind;
use crate::parse::Call;

/// Each source, and the runtime's reader for it.
const READERS: &[(&str, &str)] = &[
    ("csv_file", "CsvReader"),
    ("json_file", "JsonFileReader"),
    ("json_lines", "JsonLinesReader"),
    ("parquet_file", "ParquetReader"),
];

/// Rewrites `call`, if it is such a source, or `borrow_as`.
pub fn lend_rows(call: &mut Call, runtime: &TokenTree) {
    let borrows = call.operator.is_some_and(|operator| matches!(operator.kind, Kind::Borrow));
    let call = &mut call.syntax;
    let Some(mut row) = call.turbofish.as_ref().and_then(|types| types.args.first()).cloned() else { return };
    let mut naming = NameLifetimes { name: Lifetime::new("'__row", Span::mixed_site()), has_named: false };
    naming.visit_generic_argument_mut(&mut row);
    let (span, name) = (call.method.span(), naming.name);
    let family = quote_spanned!(span=> dyn for<#name> #runtime::format::Lend<#name, Row = #row>);
    if borrows {
        call.turbofish = Some(parse_quote_spanned!(span=> ::<#family>));
    } else if let Some((_, reader)) = READERS.iter().find(|(source, _)| naming.has_named && call.method == source) {
        let reader = Ident::new(reader, span);
        call.method = Ident::new("lent_records", span);
        call.turbofish = Some(parse_quote_spanned!(span=> ::<#runtime::format::#reader, #family>));
    }
}

/// Gives `name` to each `'_`, and to each reference that has no lifetime.
struct NameLifetimes {
    name: Lifetime,
    has_named: bool,
}

impl VisitMut for NameLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            (*lifetime, self.has_named) = (self.name.clone(), true);
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| Lifetime::new("'_", Span::call_site()));
        visit_mut::visit_type_reference_mut(self, reference);
    }
}
