//! A method chain as a root and a list of links.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, ExprMethodCall, Token};

use crate::operators::{self, Kind, Operator};

pub struct Chain {
    /// The path of `rdd-runtime`.
    pub runtime: TokenTree,
    pub root: Expr,
    pub links: Vec<Link>,
}

pub enum Link {
    Call(Box<Call>),
    Try(Token![?]),
}

pub struct Call {
    /// The call as it is written, without its receiver.
    pub syntax: ExprMethodCall,
    /// `None` for a method that is called as it is written.
    pub operator: Option<&'static Operator>,
    /// The call is of the operator's `_with` twin, so it has one more argument.
    pub is_twin: bool,
}

impl Parse for Chain {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let runtime: TokenTree = input.parse()?;
        input.parse::<Token![,]>()?;
        if input.is_empty() {
            return Err(input.error("expected a chain such as `cx.range(0..10).map(|n| n * 2).sum()`"));
        }
        let mut root: Expr = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        if !input.is_empty() {
            return Err(input.error("`pipeline!` takes one chain of methods, with no `;`"));
        }

        let mut links = Vec::new();
        loop {
            root = match root {
                Expr::MethodCall(mut syntax) => {
                    let receiver = std::mem::replace(&mut *syntax.receiver, Expr::Verbatim(TokenStream::new()));
                    links.push(Link::Call(Box::new(Call { syntax, operator: None, is_twin: false })));
                    receiver
                }
                Expr::Try(question) => {
                    links.push(Link::Try(question.question_token));
                    *question.expr
                }
                // A `macro_rules!` passes on `$chain:expr` in an invisible group.
                Expr::Group(group) if matches!(*group.expr, Expr::MethodCall(_) | Expr::Try(_)) => *group.expr,
                _ => break,
            };
        }
        links.reverse();
        recognise(&mut links);
        for link in &mut links {
            if let Link::Call(call) = link {
                crate::lent_rows::lend_rows(call, &runtime);
            }
        }
        Ok(Self { runtime, root, links })
    }
}

/// Looks up each call, up to the one after the action. The rest are methods of its result.
fn recognise(links: &mut [Link]) {
    let (mut after_action, mut on_an_rdd) = (false, false);
    for link in links {
        if let Link::Call(call) = link {
            let found = operators::find(&call.syntax.method.to_string());
            if let Some((operator, is_twin)) = found.filter(|(op, _)| !(on_an_rdd && matches!(op.kind, Kind::Source))) {
                (call.operator, call.is_twin, on_an_rdd) = (Some(operator), is_twin, true);
            }
        }
        if after_action {
            return;
        }
        after_action = matches!(link, Link::Call(call) if call.operator.is_some_and(|operator| operator.is_action));
    }
}

impl Call {
    /// The arguments after the twin's first.
    pub fn args(&self) -> impl Iterator<Item = &Expr> {
        self.syntax.args.iter().skip(self.is_twin.into()).map(ungrouped)
    }

    /// The first argument of a twin.
    pub fn partitions(&self) -> Option<&Expr> {
        self.syntax.args.first().filter(|_| self.is_twin)
    }
}

/// Looks through the invisible brackets that a `macro_rules!` puts around an expression, and through
/// visible ones around a closure.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        Expr::Paren(paren) if matches!(ungrouped(&paren.expr), Expr::Closure(_)) => ungrouped(&paren.expr),
        _ => expr,
    }
}

impl ToTokens for Link {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Try(question) => question.to_tokens(tokens),
            Self::Call(call) => {
                let ExprMethodCall { dot_token, method, turbofish, paren_token, args, .. } = &call.syntax;
                tokens.extend(quote::quote!(#dot_token #method #turbofish));
                paren_token.surround(tokens, |inside| args.to_tokens(inside));
            }
        }
    }
}
