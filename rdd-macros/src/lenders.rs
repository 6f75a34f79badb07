//! Which names of a closure its result could borrow from, as far as the closure's text shows.
//!
//! The answer errs on the side of too many. A name that is wrongly included is still dropped in time
//! if it holds a resource (see `inline`), while one that is wrongly left out is a compile error.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, Stmt};

pub type Names = BTreeSet<String>;

/// Macros of std whose value can hold a reference to their arguments.
const LENDING_MACROS: &[&str] = &["dbg", "format_args", "vec"];

/// The names that the last expression of `closure` borrows, directly or through a variable.
pub fn lenders(closure: &ExprClosure) -> Names {
    let (statements, last) = match &*closure.body {
        Expr::Block(block) if block.label.is_none() => match block.block.stmts.split_last() {
            Some((last, statements)) => (statements, Uses::of_statement(last)),
            None => return Names::new(),
        },
        body => (&[][..], Uses::of_expression(body)),
    };
    let statements: Vec<Uses> = statements.iter().map(Uses::of_statement).collect();

    // A statement can put a reference into a local or into a `mut` parameter.
    let mut variables = Uses::of_parameters(closure).mutable;
    variables.extend(statements.iter().flat_map(|statement| statement.declared.iter().cloned()));

    let (mut reached, mut borrowed) = (last.mentioned, last.borrowed);
    loop {
        let known = reached.len();
        for statement in &statements {
            if statement.mentioned.iter().any(|name| variables.contains(name) && reached.contains(name)) {
                reached.extend(statement.mentioned.iter().cloned());
                borrowed.extend(statement.borrowed.iter().cloned());
            }
        }
        if reached.len() == known {
            return borrowed;
        }
    }
}

/// What a piece of code does with names.
#[derive(Default)]
struct Uses {
    mentioned: Names,
    /// Mentioned in some way other than being moved or copied.
    borrowed: Names,
    declared: Names,
    mutable: Names,
    has_ref_pattern: bool,
}

impl Uses {
    fn of(visit: impl FnOnce(&mut Self)) -> Self {
        let mut uses = Self::default();
        visit(&mut uses);
        if uses.has_ref_pattern {
            uses.borrowed = uses.mentioned.clone();
        }
        uses
    }

    fn of_expression(expression: &Expr) -> Self {
        Self::of(|uses| uses.visit_expr(expression))
    }

    fn of_statement(statement: &Stmt) -> Self {
        Self::of(|uses| uses.visit_stmt(statement))
    }

    fn of_parameters(closure: &ExprClosure) -> Self {
        Self::of(|uses| closure.inputs.iter().for_each(|pattern| uses.visit_pat(pattern)))
    }

    fn borrow(&mut self, names: Names) {
        self.mentioned.extend(names.iter().cloned());
        self.borrowed.extend(names);
    }
}

impl Visit<'_> for Uses {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Path(path) => self.mentioned.extend(path.path.get_ident().map(|name| name.unraw().to_string())),
            Expr::Reference(reference) => self.borrow(variable_under(&reference.expr)),
            Expr::MethodCall(call) => self.borrow(variable_under(&call.receiver)),
            Expr::Call(call) => self.borrow(variable_under(&call.func)),
            // Closures capture by reference whatever they do not consume.
            Expr::Closure(_) | Expr::Async(_) => self.borrow(words(quote::quote!(#expression))),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if LENDING_MACROS.iter().any(|name| call.path.is_ident(name)) {
            self.borrow(words(call.tokens.clone()));
        }
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.unraw().to_string();
        self.has_ref_pattern |= pattern.by_ref.is_some();
        self.mutable.extend(pattern.mutability.map(|_| name.clone()));
        self.mentioned.insert(name.clone());
        self.declared.insert(name);
        visit::visit_pat_ident(self, pattern);
    }
}

/// The variable that `place` is, or is a part of, as `row` in `row.cells[0]`.
fn variable_under(place: &Expr) -> Names {
    match place {
        Expr::Path(path) => path.path.get_ident().iter().map(|name| name.unraw().to_string()).collect(),
        Expr::Field(field) => variable_under(&field.base),
        Expr::Index(index) => variable_under(&index.expr),
        Expr::Unary(unary) => variable_under(&unary.expr),
        Expr::Paren(paren) => variable_under(&paren.expr),
        Expr::Group(group) => variable_under(&group.expr),
        _ => Names::new(),
    }
}

/// Every identifier in `tokens`, and every word of a literal, which may be a format string.
fn words(tokens: TokenStream) -> Names {
    let mut names = Names::new();
    for token in tokens {
        match token {
            TokenTree::Ident(name) => _ = names.insert(name.unraw().to_string()),
            TokenTree::Group(group) => names.extend(words(group.stream())),
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                names.extend(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned));
            }
            TokenTree::Punct(_) => {}
        }
    }
    names
}
