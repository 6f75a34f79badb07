//! Writing a closure's body into the loop, so that its result may borrow from its parameters.
//!
//! Rust drops a closure's parameters when it returns. Here too, apart from the *lenders*: parameters
//! that the result might borrow from. Those stay alive for the operators below, but only if their
//! types are inert, so that nobody can tell when they are dropped. A macro cannot see types, so the
//! code has both ways, and the runtime's `fusion::drops` picks one at compile time:
//!
//! ```text
//! let mut turn = Turn::Call(row);
//! loop {
//!     let lender;
//!     let made = match turn {
//!         Turn::Call(row) => {
//!             let made = { let (other, part) = row; lender = part; BODY };
//!             if lender is inert { made } else { turn = Turn::Resume(made); continue }
//!         }
//!         Turn::Resume(made) => made,
//!     };
//!     BELOW;
//!     break;
//! }
//! ```
//!
//! `continue` ends the lender's scope, which drops it unless the body has moved it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, Pat, PatIdent};

use crate::closure::may_name;
use crate::lenders::Names;
use crate::spans::{generated, local, located, private};

/// Statements that call a closure, and bind its result.
#[derive(Default)]
pub struct Applied {
    statements: TokenStream,
    /// Comes before the `loop` that the statements must be in, if they have lenders.
    first_turn: Option<TokenStream>,
}

impl Applied {
    pub fn plain(statements: TokenStream) -> Self {
        Self { statements, first_turn: None }
    }

    /// The call, followed by the code that uses its result.
    pub fn then(self, below: TokenStream) -> TokenStream {
        let Self { statements, first_turn } = self;
        match first_turn {
            Some(first_turn) => quote_spanned!(Span::mixed_site()=> #first_turn loop { #statements #below break; }),
            None => quote!(#statements #below),
        }
    }
}

/// One closure, and its place in the loop.
pub struct Inlined<'i> {
    pub closure: &'i ExprClosure,
    /// An expression for each parameter.
    pub inputs: &'i [TokenStream],
    pub result: &'i Ident,
    /// The names that the result may borrow from.
    pub lending: Names,
    /// The operator's place in the loop.
    pub index: usize,
    /// The arguments of the operators below, which are written where the lenders are in scope.
    pub later: Vec<&'i Expr>,
}

impl Inlined<'_> {
    /// `setup` takes statements for the start of the loop's function.
    pub fn write(&self, setup: &mut Vec<TokenStream>) -> Applied {
        let (inputs, result) = (self.inputs, self.result);
        let parameters = Parameters::of(self.closure, &self.lending);
        if parameters.lenders.is_empty() {
            let (bindings, body, made) = (parameters.bind(inputs), self.body(), hidden("made"));
            return Applied::plain(quote!(let #result = { #bindings let #made = #body; #made };));
        }

        let (private, turn) = (private(Span::call_site()), hidden("turn"));
        let first_turn = Some(quote!(let mut #turn = #private::Turn::Call((#(#inputs,)*));));
        let is_hidden_by = |lender: &Lender| self.later.iter().any(|argument| may_name(argument, &lender.name));
        if !parameters.lenders.iter().any(is_hidden_by) {
            return Applied { statements: self.lend(&parameters, &quote!(#turn), &quote!(#result)), first_turn };
        }
        // A later closure may mean something else by a lender's name. Hygiene keeps the two apart.
        let name = format_ident!("operator{}", self.index, span = Span::mixed_site());
        let statements = self.lend(&parameters, &quote!($__turn), &quote!($__result));
        setup.push(quote!(macro_rules! #name { ($__turn:ident, $__result:ident) => { #statements }; }));
        Applied { statements: quote!(#name!(#turn, #result);), first_turn }
    }

    /// The braces end the body's temporaries, as the closure's would.
    fn body(&self) -> TokenStream {
        let body = &self.closure.body;
        quote_spanned!(Span::mixed_site()=> { #body })
    }

    /// The statements inside the `loop`, up to the operators below.
    fn lend(&self, parameters: &Parameters, turn: &TokenStream, result: &TokenStream) -> TokenStream {
        let private = private(Span::call_site());
        let [made, parked, lent, others] = ["made", "parked", "lent", "others"].map(hidden);
        let arguments: Vec<Ident> = (0..self.inputs.len()).map(|index| hidden(&format!("argument{index}"))).collect();
        let bindings = parameters.bind(&Vec::from_iter(arguments.iter().map(|argument| quote!(#argument))));
        let declarations =
            parameters.lenders.iter().map(|Lender { name, mutability, .. }| quote!(let #mutability #name;));
        let body = self.body();

        // The types are asked for after the body, which may be what settles them.
        let lender_types = parameters.lenders.iter().map(|lender| &lender.type_name);
        let lender_kinds = quote!(#private::Inert #(.and(#lender_types.kind()))*);
        let (other_names, other_types): (Vec<_>, Vec<_>) = parameters.dropped_early.iter().cloned().unzip();
        let first_kind = if parameters.has_unknown_rest { quote!(Resource) } else { quote!(Inert) };
        let other_kinds = quote!(#private::#first_kind #(.and(#other_names.kind()))*);
        let span = generated(self.closure.inputs.span());
        let checked = located(&quote!(#private::in_order((#lent, #others));), span);
        quote! {
            #(#declarations)*
            let #result = match #turn {
                #private::Turn::Call((#(#arguments,)*)) => {
                    let (#lent, #made) = {
                        #bindings
                        #(let #other_names = #other_types;)*
                        let #made = #body;
                        let (#lent, #others) = (#lender_kinds, #other_kinds);
                        #checked
                        (#lent, #made)
                    };
                    // In a tuple, or beside `continue` a type that is still unknown would be taken for `!`.
                    let (#made,) = match #lent.route(#made) {
                        ::core::ops::ControlFlow::Continue(#made) => (#made,),
                        ::core::ops::ControlFlow::Break(#parked) => {
                            #turn = #private::Turn::Resume(#parked);
                            continue;
                        }
                    };
                    #made
                }
                #private::Turn::Resume(#parked) => #private::Resume::resume(#parked),
            };
        }
    }
}

/// A variable of this module's code. The prefix keeps it apart from the lenders' stand-ins.
fn hidden(name: &str) -> Ident {
    local(&format!("__{name}"), Span::call_site())
}

/// A variable that is declared outside the closure's block.
struct Lender {
    name: Ident,
    mutability: Option<syn::Token![mut]>,
    /// What the pattern binds in its place. A whole argument, which `ref` borrows from, has none.
    stand_in: Option<Ident>,
    /// The variable that stands for its type.
    type_name: Ident,
    /// The index of the parameter that it is part of.
    parameter: usize,
}

/// A closure's parameters, taken apart.
#[derive(Default)]
struct Parameters {
    /// The parameters' patterns, with a stand-in in the place of each lender.
    patterns: Vec<Pat>,
    /// In the order of their declaration.
    lenders: Vec<Lender>,
    /// A variable and its value for the type of each part that is dropped before the lenders here, but
    /// after one of them in Rust.
    dropped_early: Vec<(Ident, TokenStream)>,
    /// There is such a part whose type cannot be named, as under `..`.
    has_unknown_rest: bool,
}

impl Parameters {
    fn of(closure: &ExprClosure, lending: &Names) -> Self {
        let mut parameters = Self::default();
        for (index, pattern) in closure.inputs.iter().enumerate() {
            parameters.add(index, pattern.clone(), lending);
        }
        parameters
    }

    fn add(&mut self, parameter: usize, mut pattern: Pat, lending: &Names) {
        let mut bindings = Bindings { lending, found: Vec::new() };
        bindings.visit_pat_mut(&mut pattern);
        let input = input_name(parameter);
        let is_borrowed_whole = bindings.found.iter().any(|binding| binding.by_ref.is_some()) && !lending.is_empty();
        if is_borrowed_whole {
            self.add_lender(parameter, input.clone(), Some(Default::default()), None);
        }

        let mut others = Vec::new();
        for binding in &bindings.found {
            let name = &binding.ident;
            if lends(binding, lending) {
                self.add_lender(parameter, name.clone(), binding.mutability, Some(stand_in(name)));
                others.drain(..).for_each(|other| self.add_dropped_early(other));
            } else if binding.by_ref.is_none() {
                others.push(quote!(#name));
            }
        }
        if !is_borrowed_whole && self.lenders.iter().any(|lender| lender.parameter == parameter) {
            self.add_unbound_parts(&pattern, Some(quote!(#input)));
        }
        self.patterns.push(pattern);
    }

    fn add_lender(
        &mut self,
        parameter: usize,
        name: Ident,
        mutability: Option<syn::Token![mut]>,
        stand_in: Option<Ident>,
    ) {
        let type_name = local(&format!("__lender{}", self.lenders.len()), name.span());
        self.lenders.push(Lender { name, mutability, stand_in, type_name, parameter });
    }

    fn add_dropped_early(&mut self, place: TokenStream) {
        let (private, name) = (private(Span::call_site()), hidden(&format!("other{}", self.dropped_early.len())));
        self.dropped_early.push((name, quote!(#private::type_of(&#place))));
    }

    /// Notes the parts that `pattern` leaves in its argument. `place` is known inside plain tuples.
    fn add_unbound_parts(&mut self, pattern: &Pat, place: Option<TokenStream>) {
        match pattern {
            Pat::Ident(_) | Pat::Reference(_) => {}
            Pat::Type(typed) => self.add_unbound_parts(&typed.pat, place),
            Pat::Paren(paren) => self.add_unbound_parts(&paren.pat, place),
            Pat::Wild(_) => match place {
                Some(place) => self.add_dropped_early(place),
                None => self.has_unknown_rest = true,
            },
            Pat::Tuple(tuple) => {
                let place = place.filter(|_| !tuple.elems.iter().any(|part| matches!(part, Pat::Rest(_))));
                for (index, part) in tuple.elems.iter().enumerate() {
                    let index = syn::Index::from(index);
                    self.add_unbound_parts(part, place.as_ref().map(|place| quote!(#place.#index)));
                }
            }
            Pat::TupleStruct(tuple) => tuple.elems.iter().for_each(|part| self.add_unbound_parts(part, None)),
            Pat::Slice(slice) => slice.elems.iter().for_each(|part| self.add_unbound_parts(part, None)),
            Pat::Or(or) => or.cases.iter().for_each(|case| self.add_unbound_parts(case, None)),
            Pat::Struct(fields) if fields.rest.is_none() => {
                fields.fields.iter().for_each(|field| self.add_unbound_parts(&field.pat, None));
            }
            _ => self.has_unknown_rest = true,
        }
    }

    /// Statements that give each parameter its input, and each lender its part of that.
    fn bind(&self, inputs: &[TokenStream]) -> TokenStream {
        let private = private(Span::call_site());
        let mut statements = TokenStream::new();
        for (parameter, (pattern, input)) in self.patterns.iter().zip(inputs).enumerate() {
            let (name, input) = (input_name(parameter), located(input, pattern.span()));
            let lenders = || self.lenders.iter().filter(|lender| lender.parameter == parameter);
            statements.extend(match lenders().find(|lender| lender.stand_in.is_none()) {
                Some(Lender { type_name, .. }) => quote!(#name = #input; let #type_name = #private::type_of(&#name);),
                None => quote!(let mut #name = #input;),
            });
            let shown = located(&quote!(#name), pattern.span());
            statements.extend(quote!(let #pattern = #shown;));
            for Lender { name, stand_in, type_name, .. } in lenders().filter(|lender| lender.stand_in.is_some()) {
                statements.extend(quote!(#name = #stand_in; let #type_name = #private::type_of(&#name);));
            }
        }
        statements
    }
}

fn input_name(parameter: usize) -> Ident {
    hidden(&format!("input{parameter}"))
}

/// The same name, which only generated code can see. It still fits a field's shorthand.
fn stand_in(name: &Ident) -> Ident {
    let mut stand_in = name.clone();
    stand_in.set_span(generated(name.span()));
    stand_in
}

fn lends(binding: &PatIdent, lending: &Names) -> bool {
    binding.by_ref.is_none() && lending.contains(&binding.ident.unraw().to_string())
}

/// Lists a pattern's bindings, and puts a stand-in in the place of each lender.
struct Bindings<'b> {
    lending: &'b Names,
    found: Vec<PatIdent>,
}

impl VisitMut for Bindings<'_> {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        // A capital letter means a constant or a unit struct, which binds nothing.
        if binding.ident.unraw().to_string().starts_with(char::is_uppercase) {
            return;
        }
        // Each case of an or-pattern binds the same names.
        if self.found.iter().all(|known| known.ident != binding.ident) {
            self.found.push(binding.clone());
        }
        if lends(binding, self.lending) {
            binding.mutability = None;
            binding.ident = stand_in(&binding.ident);
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}
