//! The code of a whole chain. It is still one chain of calls, so arguments are evaluated in order
//! and temporaries live as long as they would without the macro.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use crate::operators::{Input, Kind, Takes, Twin};
use crate::parse::{Call, Chain};
use crate::plan::{End, Loop, Part};
use crate::row_code;
use crate::row_wise::{Form, Keys, RowWise};
use crate::shape::shape_of;
use crate::spans::{self, generated, local, located};
use crate::step::{Lending, Outside, Step};

pub fn expand(chain: &Chain, parts: Vec<Part>) -> TokenStream {
    let (runtime, root) = (&chain.runtime, &chain.root);
    let private = quote!(#runtime::__private);
    let parts = parts.iter().map(|part| match part {
        Part::Link(link) => quote!(#link),
        Part::IntoRdd(call) => quote_spanned!(call.syntax.method.span()=> .into_rdd()),
        Part::Loop(fused) => expand_loop(&private, fused),
    });
    quote!(#root #(#parts)*)
}

/// The errors, in an expression of any type, so that one mistake gives one message.
pub fn stub(errors: syn::Error) -> TokenStream {
    let errors = errors.into_compile_error();
    quote!({ #errors })
}

fn expand_loop(private: &TokenStream, fused: &Loop) -> TokenStream {
    let last = match fused.end {
        End::Sink(call) | End::PairsFor(call) => Some(call),
        End::Rdd => None,
    };
    let calls: Vec<&Call> = fused.steps.iter().copied().chain(last).collect();
    let step = |index: usize| {
        let operator = calls[index].operator.expect("a loop has only known operators");
        let expands = |call: &&&Call| {
            call.operator.is_some_and(|above| matches!(above.kind, Kind::RowWise(RowWise { form: Form::Each, .. })))
        };
        let expansions_above = calls[..index].iter().filter(expands).count();
        Step { private, call: calls[index], operator, index, expansions_above, later: &calls[index + 1..] }
    };
    let span_of = |call: Option<&Call>| call.map_or(Span::call_site(), |call| call.syntax.method.span());
    let (first, span) = (span_of(calls.first().copied()), span_of(calls.last().copied().or(fused.source)));
    let [args, reader, out] = ["args", "reader", "out"].map(|name| local(name, first));

    let mut outside = Outside::default();
    let wraps: Vec<_> = (0..fused.steps.len()).map(|index| row_code::write(&step(index), &mut outside)).collect();
    let end = last.map(|_| step(calls.len() - 1));
    let push = push(end.as_ref(), generated(span), &mut outside);
    let body = wraps.into_iter().rev().fold(push, |below, wrap| wrap(below));

    // A sink that reshapes its rows counts as a step of the loop too.
    let reshapes = end.as_ref().is_some_and(
        |end| matches!(end.operator.kind, Kind::Sink(takes) if !matches!(takes, Takes::Row | Takes::View)),
    );
    let steps: Vec<Step> = (0..fused.steps.len() + usize::from(reshapes)).map(step).collect();
    let keeps_keys = |step: &Step| {
        matches!(step.operator.kind, Kind::RowWise(RowWise { keys: Keys::Kept, .. }) | Kind::Sink(Takes::KeyAlone))
    };
    let partitioning = if steps.iter().all(keeps_keys) { quote!(Kept) } else { quote!(Lost) };
    let sites = steps.iter().map(Step::site);
    let Outside { args: values, checks, setup, tables, needs_order, moves } = outside;
    let order = if needs_order { quote!(Needed) } else { quote!(Free) };
    let ok = quote!(::core::result::Result::Ok(()));
    let steps = quote! {
        #private::Steps {
            sites: &[#(#sites),*],
            partitioning: #private::Partitioning::#partitioning,
            order: #private::RowOrder::#order,
            args: (#(#values,)*),
            check: |#args| { let _ = #args; #(#checks)* #ok },
            tables: |#args| { let _ = #args; ::std::vec![#(#tables),*] },
        }
    };
    let (moves, row) = (moves.then(|| quote!(move)), local("row", first));
    let alias = spans::private(first);
    let body = quote_spanned! {generated(first)=>
        #moves |#args, #reader, #out| {
            use #private as #alias;
            let _ = #args;
            #(#setup)*
            #reader.each(#out, #[inline(always)] |#row, #out| { #body #ok })
        }
    };

    let feed = match fused.source {
        Some(call) if call.operator.is_some_and(|operator| matches!(operator.kind, Kind::Borrow)) => {
            let family = &call.syntax.turbofish;
            quote_spanned!(call.syntax.method.span()=> .pipeline_borrow_as #family ())
        }
        Some(call) => {
            let (name, partitions, args) = (base_name(call), partitions(call), call.args());
            quote_spanned!(name.span()=> .pipeline_sources().#name(#partitions #(#args),*))
        }
        None => quote_spanned!(first=> .pipeline_source()),
    };
    let (End::Sink(call), Some(end)) = (fused.end, &end) else {
        return quote_spanned!(span=> #feed.rows(#steps, #body));
    };
    let takes_closure = matches!(end.operator.kind, Kind::Sink(Takes::KeyAndRow | Takes::KeyAndView));
    let (name, partitions, args) = (base_name(call), partitions(call), call.args().skip(takes_closure.into()));
    let site = end.site();
    quote_spanned!(span=> #feed.fuse(#steps, #site, #body).#name(#partitions #(#args),*))
}

/// The code that gives `row` to the loop's sink, in the form that `end` takes.
fn push(end: Option<&Step>, span: Span, outside: &mut Outside) -> TokenStream {
    let [row, key, value, out, reader, guard] =
        ["row", "key", "value", "out", "reader", "guard"].map(|name| local(name, span));
    let private = spans::private(span);
    let shape = |part: &Ident, depth| shape_of(&private, part, depth, span);
    let push = |shape: TokenStream, row: TokenStream| {
        let (shape, row) = (located(&shape, span), located(&row, span));
        quote_spanned!(span=> #out.push(#shape, #row)?;)
    };
    let pair = |shapes: [TokenStream; 2], row: TokenStream| push(quote!((#(#shapes),*)), row);
    let own = quote!(#private::Own);
    let Some(end) = end else { return push(shape(&row, 0), quote!(#row)) };

    let takes = if let Kind::Sink(takes) = end.operator.kind { takes } else { Takes::Row };
    let split = (end.operator.input == Input::Pairs).then(|| end.split_pair());
    let push = match takes {
        Takes::Row if split.is_some() => pair([shape(&key, 1), shape(&value, 1)], quote!((#key, #value))),
        Takes::Row => push(shape(&row, 0), quote!(#row)),
        Takes::View => {
            let shape = located(&shape(&row, 0), span);
            quote_spanned!(span=> #out.show(#shape, #row, |#row| #row)?;)
        }
        Takes::Nothing => push(own, quote!({ let _ = #row; })),
        Takes::RowAsKey => pair([shape(&row, 0), own], quote!((#row, ()))),
        Takes::KeyAlone => pair([shape(&key, 1), own], quote!((#key, { let _ = #value; }))),
        Takes::KeyAndRow | Takes::KeyAndView => {
            let closure = end.call.args().next().expect("the arguments have been checked");
            let (site, applied) = (end.site(), end.apply(closure, &[quote!(&#row)], &key, Lending::MayBorrow, outside));
            let (key_shape, row_shape) = (shape(&key, 1), shape(&row, 0));
            let push = match takes {
                Takes::KeyAndRow => pair([key_shape, row_shape], quote!((#key, #row))),
                _ => pair([key_shape, quote!(#private::Shown(#row_shape))], quote!((#key, &#row))),
            };
            let keyed = applied.then(quote!(#guard.done(); #push));
            quote!(let #guard = #reader.task.guard(&#site); #keyed)
        }
    };
    quote!(#split #push)
}

/// The operator's name without `_with`, where the user wrote it.
fn base_name(call: &Call) -> Ident {
    Ident::new(call.operator.map_or("", |operator| operator.name), call.syntax.method.span())
}

/// The first argument of an operator that has a twin, with its comma.
fn partitions(call: &Call) -> Option<TokenStream> {
    let named = call.partitions().map(|partitions| quote!(::core::option::Option::Some(#partitions),));
    let has_twin = call.operator.is_some_and(|operator| operator.twin != Twin::None);
    named.or(has_twin.then(|| quote!(::core::option::Option::None::<usize>,)))
}
