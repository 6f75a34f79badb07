//! Names that closures cannot see, and spans that make errors point at the user's code.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};

/// A variable of the loop, which no closure can see. Errors about it point at `span`.
pub fn local(name: &str, span: Span) -> Ident {
    Ident::new(name, generated(span))
}

/// The span for code of the loop that errors should show at `span`. An expression whose ends have
/// different hygiene would be shown as the whole macro call.
pub fn generated(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// The runtime's hidden module, as the body of a loop imports it.
pub fn private(span: Span) -> Ident {
    local("__rdd", span)
}

/// `tokens`, shown at `span` in errors.
pub fn located(tokens: &TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = proc_macro2::Group::new(group.delimiter(), located(&group.stream(), span)).into();
        }
        token.set_span(generated(span));
        token
    };
    tokens.clone().into_iter().map(relocate).collect()
}
