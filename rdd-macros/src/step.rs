//! The code of one row-wise operator, around the code of those below it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure};

use crate::closure::can_inline;
use crate::inline::{Applied, Inlined};
use crate::lenders::{Names, lenders};
use crate::operators::{Form, Input, Kind, Operator};
use crate::parse::Call;
use crate::spans::{generated, local, private};

/// What the operators of a loop need outside of its body.
#[derive(Default)]
pub struct Outside {
    /// Evaluated once, in order.
    pub args: Vec<TokenStream>,
    /// Statements that refuse bad `args`.
    pub checks: Vec<TokenStream>,
    /// Statements at the start of each task.
    pub setup: Vec<TokenStream>,
    /// Some closure is `move`.
    pub moves: bool,
}

/// One operator while its code is written.
pub struct Step<'s> {
    pub private: &'s TokenStream,
    pub call: &'s Call,
    pub operator: &'static Operator,
    /// Its place in the loop.
    pub index: usize,
    /// How many operators above it make any number of rows of one.
    pub expansions_above: usize,
    /// The calls whose closures will be written inside this one's scope.
    pub later: &'s [&'s Call],
}

/// Wraps the code of the operators below.
pub type Wrap = Box<dyn FnOnce(TokenStream) -> TokenStream>;

impl Step<'_> {
    fn span(&self) -> Span {
        generated(self.call.syntax.method.span())
    }

    pub fn site(&self) -> TokenStream {
        let (private, name) = (self.private, self.operator.name);
        quote_spanned!(self.call.syntax.method.span()=> const { #private::Site::new(#name, ::core::file!(), ::core::line!()) })
    }

    /// A statement that splits `row` into `key` and `value`, or else says which operator needs pairs.
    pub fn split_pair(&self) -> TokenStream {
        let [row, key, value] = ["row", "key", "value"].map(|name| local(name, self.span()));
        let message = format!("`{}` needs `(key, value)` rows, but these rows are `{{Self}}`", self.call.syntax.method);
        let split = quote_spanned!(self.span()=> Pair::split(#row));
        quote! {
            let (#key, #value) = {
                #[diagnostic::on_unimplemented(
                    message = #message,
                    label = "needs pairs",
                    note = "make pairs first, with `.map(|row| (key, value))` or `.key_by(|row| key)`"
                )]
                trait Pair {
                    type Key;
                    type Value;
                    fn split(self) -> (Self::Key, Self::Value);
                }
                #[diagnostic::do_not_recommend]
                impl<K, V> Pair for (K, V) {
                    type Key = K;
                    type Value = V;
                    fn split(self) -> (K, V) { self }
                }
                #[diagnostic::do_not_recommend]
                impl<'r, K, V> Pair for &'r (K, V) {
                    type Key = &'r K;
                    type Value = &'r V;
                    fn split(self) -> (&'r K, &'r V) { (&self.0, &self.1) }
                }
                #split
            };
        }
    }

    /// Takes `row`, and gives each row that the operator makes of it to the code below, as `row`.
    pub fn row_wise(&self, outside: &mut Outside) -> Wrap {
        let (private, span, site) = (private(self.span()), self.span(), self.site());
        let [row, key, value, made, reader, out, guard, index] =
            ["row", "key", "value", "made", "reader", "out", "guard", "index"].map(|name| local(name, span));
        let state = format_ident!("state{}", self.index, span = row.span());
        let name = self.operator.name.trim_start_matches("try_");
        let args: Vec<&Expr> = self.call.args().collect();

        // What the closure gets, if there is one.
        let inputs = match name {
            "map" | "filter_map" | "flat_map" => vec![quote!(#row)],
            "filter" | "key_by" | "inspect" => vec![quote!(&#row)],
            "map_values" | "flat_map_values" => vec![quote!(#value)],
            "map_values_with_key" => vec![quote!(&#key), quote!(#value)],
            "sample_by_key" => vec![quote!(&#key)],
            "map_init" => vec![quote!(&mut #state), quote!(#row)],
            _ => Vec::new(),
        };
        let init = (name == "map_init").then(|| self.function(args[0], outside));
        let applied = match inputs[..] {
            [] => Applied::default(),
            _ => self.apply(args[usize::from(init.is_some())], &inputs, &made, outside),
        };
        let made_at =
            local("made", if inputs.is_empty() { span } else { result_span(args[usize::from(init.is_some())]) });
        let tried = (name != self.operator.name).then(|| {
            let private = crate::spans::private(made_at.span());
            quote_spanned!(made_at.span()=> let #made = #private::attempt(#made_at)?;)
        });

        let start = match name {
            "map_init" => Some(quote_spanned!(span=> #init())),
            "zip_with_unique_id" => Some(quote!(#reader.unique_ids())),
            "sample_by_key" => {
                let seed = self.argument(args[1], outside);
                Some(quote_spanned!(span=> #private::KeySampler::new(#seed, #reader.partition)))
            }
            "sample" | "sample_with_replacement" => {
                let private = self.private;
                let way = Ident::new(if name == "sample" { "once" } else { "with_replacement" }, span);
                let sampling = self.argument(&quote_spanned!(span=> #private::Sampling::#way(#(#args),*)), outside);
                outside.checks.push(quote!(#private::Sampling::check(&#sampling, #site)?;));
                Some(quote!(#sampling.start(#reader.partition)))
            }
            _ => None,
        };
        outside.setup.extend(start.map(|start| {
            quote! {
                let #guard = #reader.task.guard(&#site);
                let mut #state = #start;
                #guard.done();
            }
        }));

        // A row for `Map`, an `Option` of one for `Keep`, and anything iterable for `Each`.
        let some = quote!(::core::option::Option::Some);
        let keep = |test: TokenStream, row: TokenStream| quote!(if #test { #some(#row) } else { ::core::option::Option::None });
        let result = match name {
            "map" | "map_init" | "filter_map" | "flat_map" | "flat_map_values" => quote!(#made_at),
            "key_by" => quote!((#made, #row)),
            "inspect" => quote_spanned!(span=> { let () = #made_at; #row }),
            "zip_with_unique_id" => quote!((#row, #state())),
            "keys" => quote!({ let _dropped = #value; #key }),
            "values" => quote!({ let _dropped = #key; #value }),
            "map_values" | "map_values_with_key" => quote!((#key, #made)),
            "filter" => keep(quote!(#made_at), quote!(#row)),
            "sample" => keep(quote!(#state.copies() > 0), quote!(#row)),
            "sample_by_key" => keep(quote!(#state.takes(#made_at)?), quote!((#key, #value))),
            "sample_with_replacement" => quote_spanned!(span=> ::core::iter::repeat_n(#row, #state.copies())),
            "flatten" => quote!(#row),
            _ => unreachable!("`{name}` is in the table of operators, but has no code"),
        };

        let split = (self.operator.input == Input::Pairs).then(|| self.split_pair());
        let head = quote!(#split let #guard = #reader.task.guard(&#site););
        let Kind::RowWise(form, _) = self.operator.kind else { unreachable!("only row-wise operators are steps") };
        let rekey = (name == "flat_map_values")
            .then(|| quote_spanned!(span=> let #row = (::core::clone::Clone::clone(&#key), #row);));
        // Short expansions never pause, so a deep nest of them could run on for very long.
        let pause = (self.expansions_above >= 2).then(|| quote!(#out.pause()?;));
        let (private, at) = (crate::spans::private(made_at.span()), made_at.span());
        Box::new(move |below| {
            let rest = match form {
                Form::Map => quote!(let #row = #result; #guard.done(); #below),
                Form::Keep => {
                    let kept = quote_spanned!(at=> #private::kept(#result));
                    quote!(let #made = #kept; #guard.done(); if let #some(#row) = #made { #below })
                }
                // The iterator may run the closure's code late, so the guard stays until it ends.
                Form::Each => {
                    let rows = quote_spanned!(at=> #private::numbered(#result));
                    quote!(#pause for (#index, #row) in #rows { #rekey #below #out.expanded(#index)?; } #guard.done();)
                }
            };
            let rest = applied.then(quote!(#tried #rest));
            quote!(#head #rest)
        })
    }

    /// Calls `function` with `inputs`, and binds what it returns to `result`.
    pub fn apply(&self, function: &Expr, inputs: &[TokenStream], result: &Ident, outside: &mut Outside) -> Applied {
        match function {
            Expr::Closure(closure) if can_inline(closure) => {
                outside.moves |= closure.capture.is_some();
                let later = self.later.iter().flat_map(|call| call.args()).collect();
                // These get a `bool`, `()` or a number, which borrows nothing.
                let only_looks = matches!(self.operator.name, "filter" | "inspect" | "sample_by_key");
                let lending = if only_looks { Names::new() } else { lenders(closure) };
                Inlined { closure, inputs, result, lending, index: self.index, later }.write(&mut outside.setup)
            }
            _ => {
                let (private, span) = (private(function.span()), generated(function.span()));
                let (call, function) =
                    (Ident::new(["call", "call2"][inputs.len() - 1], span), self.function(function, outside));
                Applied::plain(quote_spanned!(span=> let #result = #private::#call(#(#inputs,)* #function);))
            }
        }
    }

    /// An expression for `function` that is cheap enough to be evaluated for each row.
    fn function(&self, function: &Expr, outside: &mut Outside) -> TokenStream {
        match function {
            Expr::Closure(closure) => {
                outside.moves |= closure.capture.is_some();
                let closure = ExprClosure { capture: None, ..closure.clone() };
                quote_spanned!(Span::mixed_site()=> (#closure))
            }
            // Outside the loop, a generic function would be pinned to rows of one lifetime.
            Expr::Path(path)
                if path.path.get_ident().is_none_or(|name| name.to_string().starts_with(char::is_uppercase)) =>
            {
                quote!(#path)
            }
            _ => {
                let argument = self.argument(function, outside);
                quote_spanned!(function.span()=> (&#argument))
            }
        }
    }

    /// Has `value` evaluated outside the loop, and returns the place that holds it.
    fn argument(&self, value: &impl quote::ToTokens, outside: &mut Outside) -> TokenStream {
        let (args, index) =
            (local("args", value.span()), syn::Index { index: outside.args.len() as u32, span: value.span() });
        outside.args.push(quote!(#value));
        quote_spanned!(value.span()=> #args.#index)
    }
}

/// Where an error about what `function` returns should point.
fn result_span(function: &Expr) -> Span {
    match function {
        Expr::Closure(closure) => match &*closure.body {
            Expr::Block(block) => block.block.stmts.last().map_or(block.span(), Spanned::span),
            body => body.span(),
        },
        _ => function.span(),
    }
}
