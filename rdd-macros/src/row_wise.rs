//! The row-wise operators, each with the code that it adds to a loop.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use self::Form::{Each, Keep, Map};
use self::Keys::{Kept, Lost};
use crate::operators::Input::{Any, Pairs};
use crate::operators::{Args, Input, Kind, Operator, plain};
use crate::row_code::{RowCode, Variables};

#[derive(Clone, Copy)]
pub struct RowWise {
    pub form: Form,
    pub keys: Keys,
    pub write: Write,
}

/// Returns the expression for what the operator makes of one row, in its [`Form`].
type Write = fn(&mut RowCode<'_, '_>, &Variables) -> TokenStream;

/// How many rows an operator makes of one, and so what its expression must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One row.
    Map,
    /// An `Option` of a row.
    Keep,
    /// Anything that can be iterated.
    Each,
}

/// Whether each pair keeps its key, so that the RDD keeps its partitioner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Kept,
    Lost,
}

const fn row_wise(name: &'static str, args: Args, input: Input, form: Form, keys: Keys, write: Write) -> Operator {
    Operator { input, kind: Kind::RowWise(RowWise { form, keys, write }), ..plain(name, args) }
}

/// `args` are shown in messages. The macro also counts them, and the parameters of each closure.
pub const ROW_WISE: &[Operator] = &[
    row_wise("map", &["|row|"], Any, Map, Lost, |code, Variables { row, .. }| code.call([quote!(#row)])),
    row_wise("try_map", &["|row|"], Any, Map, Lost, |code, Variables { row, .. }| code.try_call([quote!(#row)])),
    row_wise("map_init", &["||", "|state, row|"], Any, Map, Lost, |code, Variables { row, .. }| {
        let init = code.function(0);
        let state = code.state(quote_spanned!(row.span()=> #init()));
        code.call([quote!(&mut #state), quote!(#row)])
    }),
    row_wise("key_by", &["|row|"], Any, Map, Lost, |code, Variables { row, .. }| {
        let key = code.call([quote!(&#row)]);
        quote!((#key, #row))
    }),
    row_wise("inspect", &["|row|"], Any, Map, Kept, |code, Variables { row, .. }| {
        code.needs_rows_in_order();
        let nothing = code.call_without_lending([quote!(&#row)]);
        quote_spanned!(row.span()=> { let () = #nothing; #row })
    }),
    row_wise("zip_with_unique_id", &[], Any, Map, Lost, |code, Variables { row, reader, .. }| {
        let next_id = code.state(quote!(#reader.unique_ids()));
        quote!((#row, #next_id()))
    }),
    row_wise("keys", &[], Pairs, Map, Lost, |_, Variables { key, value, .. }| quote!({ let _dropped = #value; #key })),
    row_wise(
        "values",
        &[],
        Pairs,
        Map,
        Lost,
        |_, Variables { key, value, .. }| quote!({ let _dropped = #key; #value }),
    ),
    row_wise("map_values", &["|value|"], Pairs, Map, Kept, |code, Variables { key, value, .. }| {
        let value = code.call([quote!(#value)]);
        quote!((#key, #value))
    }),
    row_wise("try_map_values", &["|value|"], Pairs, Map, Kept, |code, Variables { key, value, .. }| {
        let value = code.try_call([quote!(#value)]);
        quote!((#key, #value))
    }),
    row_wise("map_values_with_key", &["|key, value|"], Pairs, Map, Kept, |code, Variables { key, value, .. }| {
        let value = code.call([quote!(&#key), quote!(#value)]);
        quote!((#key, #value))
    }),
    row_wise("filter", &["|row|"], Any, Keep, Kept, |code, Variables { row, .. }| {
        keep_if(code.call_without_lending([quote!(&#row)]), quote!(#row))
    }),
    row_wise("try_filter", &["|row|"], Any, Keep, Kept, |code, Variables { row, .. }| {
        keep_if(code.try_call([quote!(&#row)]), quote!(#row))
    }),
    row_wise("filter_map", &["|row|"], Any, Keep, Lost, |code, Variables { row, .. }| code.call([quote!(#row)])),
    row_wise("sample", &["fraction", "seed"], Any, Keep, Kept, |code, Variables { row, .. }| {
        let sampler = sampler(code, quote!(once));
        keep_if(quote!(#sampler.copies() > 0), quote!(#row))
    }),
    row_wise("sample_by_key", &["|key|", "seed"], Pairs, Keep, Kept, |code, Variables { key, value, reader, .. }| {
        let fraction = code.call_without_lending([quote!(&#key)]);
        let (private, seed) = (code.private(), code.argument(1));
        let sampler = code.state(quote_spanned!(key.span()=> #private::KeySampler::new(#seed, #reader.partition)));
        keep_if(quote!(#sampler.takes(#fraction)?), quote!((#key, #value)))
    }),
    row_wise("flat_map", &["|row|"], Any, Each, Lost, |code, Variables { row, .. }| code.call([quote!(#row)])),
    row_wise("try_flat_map", &["|row|"], Any, Each, Lost, |code, Variables { row, .. }| code.try_call([quote!(#row)])),
    row_wise("flatten", &[], Any, Each, Lost, |_, Variables { row, .. }| quote!(#row)),
    row_wise("flat_map_values", &["|value|"], Pairs, Each, Kept, |code, Variables { row, key, value, .. }| {
        code.change_each_row(quote_spanned!(row.span()=> (::core::clone::Clone::clone(&#key), #row)));
        code.call([quote!(#value)])
    }),
    row_wise("sample_with_replacement", &["fraction", "seed"], Any, Each, Kept, |code, Variables { row, .. }| {
        let sampler = sampler(code, quote!(with_replacement));
        quote_spanned!(row.span()=> ::core::iter::repeat_n(#row, #sampler.copies()))
    }),
    row_wise("broadcast_join", &["&small"], Pairs, Each, Kept, |code, Variables { row, key, value, .. }| {
        code.change_each_row(quote_spanned!(row.span()=> {
            let (#key, #value, ::core::option::Option::Some(other)) = #row else { continue };
            (#key, (#value, other))
        }));
        code.broadcast_matches(false)
    }),
    row_wise("broadcast_left_outer_join", &["&small"], Pairs, Each, Kept, |code, Variables { row, .. }| {
        code.change_each_row(quote_spanned!(row.span()=> (#row.0, (#row.1, #row.2))));
        code.broadcast_matches(true)
    }),
];

fn keep_if(test: TokenStream, row: TokenStream) -> TokenStream {
    quote!(if #test { ::core::option::Option::Some(#row) } else { ::core::option::Option::None })
}

/// The task's sampler. `constructor` is the function of the runtime's `Sampling` that takes the arguments.
fn sampler(code: &mut RowCode<'_, '_>, constructor: TokenStream) -> TokenStream {
    let Variables { reader, .. } = code.variables();
    let sampling = code.checked_arguments(quote!(Sampling), constructor);
    code.state(quote!(#sampling.start(#reader.partition)))
}
