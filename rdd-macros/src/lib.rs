//! The `pipeline!` macro of `rdd-runtime`, which is the crate to depend on.
//!
//! A chain goes through four phases: `parse` makes it a list of calls, `check` reports mistakes
//! of structure, `plan` finds the loops, and `expand` writes them. What they know of each
//! operator is its row in `operators`, or in `row_wise`, where the row has the operator's code too.

mod check;
mod closure;
mod expand;
mod inline;
mod lenders;
mod lent_rows;
mod operators;
mod parse;
mod plan;
mod row_code;
mod row_wise;
mod shape;
mod spans;
mod step;

use proc_macro::TokenStream;

/// Takes the path of `rdd-runtime`, a comma, and a chain.
#[doc(hidden)]
#[proc_macro]
pub fn expand_pipeline(input: TokenStream) -> TokenStream {
    let expanded = syn::parse::<parse::Chain>(input).and_then(|chain| {
        check::check(&chain)?;
        Ok(expand::expand(&chain, plan::plan(&chain)))
    });
    expanded.unwrap_or_else(expand::stub).into()
}
