//! Writing the code of one row-wise operator, around the code of the operators below it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use crate::inline::Applied;
use crate::operators::{Input, Kind};
use crate::row_wise::Form;
use crate::shape::shape_of;
use crate::spans::{local, private};
use crate::step::{Lending, Outside, Step};

/// The variables that an operator's code can use.
pub struct Variables {
    /// The row that comes in. For an operator that needs pairs, it has been moved into `key` and `value`,
    /// from which the operator's expression must make a pair again.
    pub row: Ident,
    pub key: Ident,
    pub value: Ident,
    /// The runtime's `PartitionReader`.
    pub reader: Ident,
}

/// What an operator's row of the table can ask for while it writes its expression.
pub struct RowCode<'c, 's> {
    step: &'c Step<'s>,
    outside: &'c mut Outside,
    /// The call of the operator's closure.
    applied: Applied,
    /// A statement that takes the closure's result out of its `Result`.
    tried: Option<TokenStream>,
    /// A statement for each row that a `Form::Each` gives.
    for_each_row: Option<TokenStream>,
    /// Where an error about the type of the operator's expression should point.
    result_span: Span,
}

/// Puts an operator's code around the code of the operators below.
pub type Wrap = Box<dyn FnOnce(TokenStream) -> TokenStream>;

/// Code that takes `row`, and gives each row that `step` makes of it to the code below, as `row`.
pub fn write(step: &Step<'_>, outside: &mut Outside) -> Wrap {
    let Kind::RowWise(row_wise) = step.operator.kind else { unreachable!("only row-wise operators have code") };
    let (span, site) = (step.span(), step.site());
    let mut code =
        RowCode { step, outside, applied: Applied::default(), tried: None, for_each_row: None, result_span: span };
    let variables = code.variables();
    let result = (row_wise.write)(&mut code, &variables);

    let RowCode { applied, tried, for_each_row, result_span, .. } = code;
    let Variables { row, reader, .. } = variables;
    let [made, out, guard, index] = ["made", "out", "guard", "index"].map(|name| local(name, span));
    let split = (step.operator.input == Input::Pairs).then(|| step.split_pair());
    // Short expansions never pause, so a deep nest of them could run on for very long.
    let pause = (step.expansions_above >= 2).then(|| quote!(#out.pause()?;));
    let (private, at) = (private(local("made", result_span).span()), local("made", result_span).span());
    Box::new(move |below| {
        let rest = match row_wise.form {
            Form::Map => quote!(let #row = #result; #guard.done(); #below),
            Form::Keep => {
                let kept = quote_spanned!(at=> #private::kept(#result));
                quote!(let #made = #kept; #guard.done(); if let ::core::option::Option::Some(#row) = #made { #below })
            }
            // The iterator may run the closure's code late, so the guard stays until it ends.
            Form::Each => {
                let rows = quote_spanned!(at=> #private::numbered(#result));
                quote!(#pause for (#index, #row) in #rows { #for_each_row #below #out.expanded(#index)?; } #guard.done();)
            }
        };
        let rest = applied.then(quote!(#tried #rest));
        quote!(#split let #guard = #reader.task.guard(&#site); #rest)
    })
}

impl RowCode<'_, '_> {
    pub fn variables(&self) -> Variables {
        let [row, key, value, reader] = ["row", "key", "value", "reader"].map(|name| local(name, self.step.span()));
        Variables { row, key, value, reader }
    }

    /// The path of the runtime's module `__private`.
    pub fn private(&self) -> Ident {
        private(self.step.span())
    }

    /// Calls the operator's closure with `inputs`, and returns the variable that has its result. An operator
    /// can call it once. If it has several closures, this is the last.
    pub fn call<const N: usize>(&mut self, inputs: [TokenStream; N]) -> TokenStream {
        self.call_lending(&inputs, Lending::MayBorrow)
    }

    /// [`call`](Self::call) for a closure whose result is a `bool`, a number or `()`, and so borrows nothing.
    pub fn call_without_lending<const N: usize>(&mut self, inputs: [TokenStream; N]) -> TokenStream {
        self.call_lending(&inputs, Lending::Never)
    }

    /// [`call`](Self::call) for a closure that returns a `Result`, whose error fails the job.
    pub fn try_call<const N: usize>(&mut self, inputs: [TokenStream; N]) -> TokenStream {
        let outcome = self.call(inputs);
        let (made, at) = (local("made", self.step.span()), local("made", self.result_span).span());
        let private = private(at);
        self.tried = Some(quote_spanned!(at=> let #made = #private::attempt(#outcome)?;));
        outcome
    }

    fn call_lending(&mut self, inputs: &[TokenStream], lending: Lending) -> TokenStream {
        let position = self.step.operator.args.iter().rposition(|name| name.starts_with('|'));
        let closure = self.written(position.expect("the operator has a closure"));
        self.applied = self.step.apply(&closure, inputs, &local("made", self.step.span()), lending, self.outside);
        self.result_span = result_span(&closure);
        let made = local("made", self.result_span);
        quote!(#made)
    }

    /// The argument at `position`, which is evaluated once, before the job runs.
    pub fn argument(&mut self, position: usize) -> TokenStream {
        self.outside.evaluate_once(&self.written(position))
    }

    /// The argument at `position`, as a function to call.
    pub fn function(&mut self, position: usize) -> TokenStream {
        self.outside.function(&self.written(position))
    }

    /// Gives all arguments to the `constructor` of a type of the runtime, once. That type's `check` may refuse
    /// them before anything runs.
    pub fn checked_arguments(&mut self, type_name: TokenStream, constructor: TokenStream) -> TokenStream {
        let (private, site, args) = (self.step.private, self.step.site(), self.step.call.args());
        let built = quote_spanned!(self.step.span()=> #private::#type_name::#constructor(#(#args),*));
        let built = self.outside.evaluate_once(&built);
        self.outside.checks.push(quote!(#private::#type_name::check(&#built, #site)?;));
        built
    }

    /// A mutable variable of the operator's own, which each task sets to `start` before its first row.
    pub fn state(&mut self, start: TokenStream) -> TokenStream {
        self.needs_rows_in_order();
        self.local_of_task(start)
    }

    /// Keeps other threads from helping with a partition's rows.
    pub fn needs_rows_in_order(&mut self) {
        self.outside.needs_order = true;
    }

    /// Has a table made of the operator's argument, and returns an iterator over the pair's matches in it.
    pub fn broadcast_matches(&mut self, is_outer: bool) -> TokenStream {
        let (runtime, site, small, span) = (self.step.private, self.step.site(), self.written(0), self.step.span());
        let small = self.outside.evaluate_once(&quote_spanned!(span=> #runtime::Broadcast::new(#small, #site)));
        let index = self.step.index;
        self.outside.tables.push(quote!((#index, #small.broadcasted())));
        let (table, Variables { key, value, .. }) = (self.local_of_task(quote!(#small.table())), self.variables());
        let [key_shape, value_shape] = [&key, &value].map(|part| shape_of(&self.private(), part, 1, span));
        quote_spanned!(span=> #table.matches((#key_shape, #key), (#value_shape, #value), #is_outer))
    }

    fn local_of_task(&mut self, start: TokenStream) -> TokenStream {
        let Variables { reader, .. } = self.variables();
        let (guard, site) = (local("guard", self.step.span()), self.step.site());
        let state = format_ident!("state{}", self.step.index, span = reader.span());
        self.outside.setup.push(quote! {
            let #guard = #reader.task.guard(&#site);
            let mut #state = #start;
            #guard.done();
        });
        quote!(#state)
    }

    /// For a `Form::Each`: has each `row` that the iterator gives replaced by `changed`.
    pub fn change_each_row(&mut self, changed: TokenStream) {
        let Variables { row, .. } = self.variables();
        self.for_each_row = Some(quote!(let #row = #changed;));
    }

    fn written(&self, position: usize) -> Expr {
        self.step.call.args().nth(position).expect("the arguments have been counted").clone()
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
