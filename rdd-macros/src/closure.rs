//! What a closure's text says about how it may be moved into a loop.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Pat, ReturnType, Stmt};

/// Macros of std that hide no `?` and no `return`.
const OPEN_MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "cfg",
    "concat",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "format",
    "format_args",
    "matches",
    "panic",
    "print",
    "println",
    "stringify",
    "todo",
    "unimplemented",
    "unreachable",
    "vec",
    "write",
    "writeln",
];

/// Whether the closure's body means the same when it is put into the loop as an expression.
pub fn can_inline(closure: &ExprClosure) -> bool {
    let mut exits = Exits(false);
    exits.visit_expr(&closure.body);
    let bare = closure.lifetimes.is_none() && closure.asyncness.is_none() && closure.attrs.is_empty();
    bare && matches!(closure.output, ReturnType::Default) && !exits.0
}

/// Whether `argument` is a block that ends in a closure with a parameter of no stated type. A block is
/// evaluated outside the loop, where only the plain method can tell the closure that type.
pub fn needs_method(argument: &Expr) -> bool {
    let Expr::Block(block) = argument else { return false };
    match block.block.stmts.last() {
        Some(Stmt::Expr(Expr::Closure(closure), None)) => closure.inputs.iter().any(|pat| !matches!(pat, Pat::Type(_))),
        _ => false,
    }
}

/// Looks for a way out of the closure other than its end.
struct Exits(bool);

impl Visit<'_> for Exits {
    fn visit_expr_try(&mut self, _: &syn::ExprTry) {
        self.0 = true;
    }

    fn visit_expr_return(&mut self, _: &syn::ExprReturn) {
        self.0 = true;
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let is_open = call.path.get_ident().is_some_and(|name| OPEN_MACROS.iter().any(|open| name == open));
        self.0 |= !is_open || may_exit(call.tokens.clone());
    }

    // What is in these leaves only them.
    fn visit_expr_closure(&mut self, _: &ExprClosure) {}
    fn visit_item(&mut self, _: &syn::Item) {}
}

fn may_exit(tokens: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..]) if bang.as_char() == '!' => {
            !OPEN_MACROS.iter().any(|open| name == open)
        }
        (TokenTree::Ident(name), _) => name == "return",
        (TokenTree::Punct(punct), _) => punct.as_char() == '?',
        (TokenTree::Group(group), _) => may_exit(group.stream()),
        (TokenTree::Literal(_), _) => false,
    })
}

/// The names that the closure's parameters bind.
pub fn bound_names(closure: &ExprClosure) -> BTreeSet<String> {
    struct Names(BTreeSet<String>);
    impl Visit<'_> for Names {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.0.insert(pattern.ident.to_string().trim_start_matches("r#").to_owned());
            visit::visit_pat_ident(self, pattern);
        }

        fn visit_macro(&mut self, call: &syn::Macro) {
            self.0.extend(words(&call.tokens));
        }
    }
    let mut names = Names(BTreeSet::new());
    closure.inputs.iter().for_each(|pattern| names.visit_pat(pattern));
    names.0
}

/// Every name that `code` could take from around it, in format strings too, and some more.
pub fn free_names(code: &Expr) -> BTreeSet<String> {
    match code {
        Expr::Closure(closure) => &words(&closure.body) - &bound_names(closure),
        _ => words(code),
    }
}

fn words(code: &impl ToTokens) -> BTreeSet<String> {
    let text = code.to_token_stream().to_string();
    text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect()
}
