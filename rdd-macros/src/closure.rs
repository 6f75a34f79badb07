//! What a closure's text says about how it may be moved into a loop.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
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
    let mut exits = Exits::default();
    closure.inputs.iter().for_each(|pattern| exits.visit_pat(pattern));
    exits.visit_expr(&closure.body);
    // The body may be put into a `macro_rules!`, which would take a `$` for its own.
    let has_dollar = has_token(closure.to_token_stream(), &|token| is_punct(token, '$'));
    let bare = closure.lifetimes.is_none() && closure.asyncness.is_none() && closure.attrs.is_empty();
    bare && matches!(closure.output, ReturnType::Default) && !exits.found && !has_dollar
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

/// Looks for a way out of the closure other than its end. A stray `break` is one: rustc refuses it in
/// a closure, but in the loop it would end the operator above.
#[derive(Default)]
struct Exits {
    found: bool,
    /// The labels of the loops around the code being visited, and of the labelled blocks.
    loops: Vec<Option<Ident>>,
    blocks: Vec<Ident>,
}

impl Exits {
    fn visit_loop_body(&mut self, label: Option<&syn::Label>, body: &syn::Block) {
        self.loops.push(label.map(|label| label.name.ident.clone()));
        self.visit_block(body);
        self.loops.pop();
    }

    fn jump(&mut self, label: Option<&syn::Lifetime>) {
        self.found |= match label {
            Some(label) => !self.loops.iter().flatten().chain(&self.blocks).any(|known| *known == label.ident),
            None => self.loops.is_empty(),
        };
    }
}

impl Visit<'_> for Exits {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Try(_) | Expr::Return(_) => self.found = true,
            Expr::Continue(jump) => self.jump(jump.label.as_ref()),
            Expr::Break(jump) => {
                self.jump(jump.label.as_ref());
                visit::visit_expr_break(self, jump);
            }
            Expr::Loop(endless) => self.visit_loop_body(endless.label.as_ref(), &endless.body),
            Expr::While(repeated) => {
                self.visit_expr(&repeated.cond);
                self.visit_loop_body(repeated.label.as_ref(), &repeated.body);
            }
            Expr::ForLoop(each) => {
                self.visit_expr(&each.expr);
                self.visit_loop_body(each.label.as_ref(), &each.body);
            }
            Expr::Block(block) => {
                let outer = self.blocks.len();
                self.blocks.extend(block.label.iter().map(|label| label.name.ident.clone()));
                self.visit_block(&block.block);
                self.blocks.truncate(outer);
            }
            // What is in a closure leaves only that closure.
            Expr::Closure(_) => {}
            _ => visit::visit_expr(self, expression),
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let is_open = call.path.get_ident().is_some_and(|name| OPEN_MACROS.iter().any(|open| name == open));
        self.found |= !is_open || may_exit(call.tokens.clone());
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

fn may_exit(tokens: TokenStream) -> bool {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..]) if bang.as_char() == '!' => {
            !OPEN_MACROS.iter().any(|open| name == open)
        }
        (TokenTree::Ident(name), _) => name == "return" || name == "break" || name == "continue",
        (TokenTree::Punct(punct), _) => punct.as_char() == '?',
        (TokenTree::Group(group), _) => may_exit(group.stream()),
        (TokenTree::Literal(_), _) => false,
    })
}

/// Whether `code` could mean a variable called `name` from around it.
///
/// Any macro could, since it may make names out of text, as `format!("{id:0width$}")` does.
pub fn may_name(code: &Expr, name: &Ident) -> bool {
    let is_name = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word.unraw() == name.unraw());
    let tokens = code.to_token_stream();
    if let Expr::Closure(closure) = code
        && binds(closure, name)
    {
        // The closure's own parameter hides the name, except from code that a `macro_rules!` has put in.
        return has_token(tokens, &|token| matches!(token, TokenTree::Group(g) if g.delimiter() == Delimiter::None));
    }
    has_token(tokens, &|token| is_name(token) || is_punct(token, '!'))
}

fn binds(closure: &ExprClosure, name: &Ident) -> bool {
    struct Search<'n>(&'n Ident, bool);
    impl Visit<'_> for Search<'_> {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.1 |= pattern.ident.unraw() == self.0.unraw();
            visit::visit_pat_ident(self, pattern);
        }
    }
    let mut search = Search(name, false);
    closure.inputs.iter().for_each(|pattern| search.visit_pat(pattern));
    search.1
}

fn has_token(tokens: TokenStream, is_wanted: &dyn Fn(&TokenTree) -> bool) -> bool {
    tokens.into_iter().any(|token| match &token {
        TokenTree::Group(group) => is_wanted(&token) || has_token(group.stream(), is_wanted),
        _ => is_wanted(&token),
    })
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}
