//! One operator of a loop: its site, and how its closure and its other arguments get into the loop.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure};

use crate::closure::can_inline;
use crate::inline::{Applied, Inlined};
use crate::lenders::{Names, lenders};
use crate::operators::Operator;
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
    /// Expressions for the tables among `args`, each after its operator's index.
    pub tables: Vec<TokenStream>,
    /// Some operator must see a partition's rows in order.
    pub needs_order: bool,
    /// Some closure is `move`.
    pub moves: bool,
}

/// One operator while its code is written.
pub struct Step<'s> {
    pub private: &'s TokenStream,
    pub call: &'s Call,
    pub operator: &'static Operator,
    /// The operator's place in the loop.
    pub index: usize,
    /// How many operators above it make any number of rows of one.
    pub expansions_above: usize,
    /// The calls whose closures will be written inside this one's scope.
    pub later: &'s [&'s Call],
}

/// Whether a closure's result may borrow from its parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lending {
    MayBorrow,
    Never,
}

impl Step<'_> {
    pub fn span(&self) -> Span {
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

    /// Calls `function` with `inputs`, and binds what it returns to `result`.
    pub fn apply(
        &self,
        function: &Expr,
        inputs: &[TokenStream],
        result: &Ident,
        lending: Lending,
        outside: &mut Outside,
    ) -> Applied {
        match function {
            Expr::Closure(closure) if can_inline(closure) => {
                outside.moves |= closure.capture.is_some();
                let later = self.later.iter().flat_map(|call| call.args()).collect();
                let lending = if lending == Lending::MayBorrow { lenders(closure) } else { Names::new() };
                Inlined { closure, inputs, result, lending, index: self.index, later }.write(&mut outside.setup)
            }
            _ => {
                let (private, span) = (private(function.span()), generated(function.span()));
                let call = Ident::new(if inputs.len() == 1 { "call" } else { "call2" }, span);
                let function = outside.function(function);
                Applied::plain(quote_spanned!(span=> let #result = #private::#call(#(#inputs,)* #function);))
            }
        }
    }
}

impl Outside {
    /// An expression for `function` that is cheap enough to be evaluated for each row.
    pub fn function(&mut self, function: &Expr) -> TokenStream {
        match function {
            Expr::Closure(closure) => {
                self.moves |= closure.capture.is_some();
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
                let argument = self.evaluate_once(function);
                quote_spanned!(function.span()=> (&#argument))
            }
        }
    }

    /// Has `value` evaluated outside the loop, and returns the place that holds it.
    pub fn evaluate_once(&mut self, value: &impl quote::ToTokens) -> TokenStream {
        let (args, index) =
            (local("args", value.span()), syn::Index { index: self.args.len() as u32, span: value.span() });
        self.args.push(quote!(#value));
        quote_spanned!(value.span()=> #args.#index)
    }
}
