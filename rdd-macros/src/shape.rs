//! The code that finds a row's shape: which of its parts are references.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

/// How many parts of a tuple are looked at, at each level. The runtime's probes have six.
const WIDTHS: [usize; 3] = [6, 6, 2];

/// An expression for the shape of the variable `row`, which lies `depth` levels down in a row.
pub fn shape_of(private: &Ident, row: &Ident, depth: usize, span: Span) -> TokenStream {
    let probe = Ident::new("probe", row.span());
    let shape = find(private, &probe, &WIDTHS[depth..], span);
    quote_spanned!(span=> #private::shape_of(&#row, |#probe| #shape))
}

fn find(private: &Ident, probe: &Ident, widths: &[usize], span: Span) -> TokenStream {
    let Some((&width, deeper)) = widths.split_first() else { return quote_spanned!(span=> #probe.split().0.leaf()) };
    let joiner = Ident::new("joiner", probe.span());
    let parts: Vec<Ident> = (0..width).map(|index| format_ident!("part{index}", span = probe.span())).collect();
    let shapes = parts.iter().map(|part| find(private, part, deeper, span));
    let unseen = (width..6).map(|_| quote_spanned!(span=> #private::Own));
    quote_spanned!(span=> {
        let (#joiner, #(#parts,)* ..) = #probe.split();
        #joiner.join((#(#shapes,)* #(#unseen,)*))
    })
}
