//! Mistakes of structure, which are all reported together. Mistakes of type are left to rustc.

use syn::{Error, Expr, Lit, UnOp};

use crate::operators::{self, Kind, Operator, Twin};
use crate::parse::{Call, Chain, Link, ungrouped};

pub fn check(chain: &Chain) -> syn::Result<()> {
    let mut errors = Vec::new();
    let mut action: Option<&Call> = None;
    for link in &chain.links {
        let Link::Call(call) = link else { continue };
        let name = &call.syntax.method;
        match (call.operator, action) {
            (Some(operator), Some(action)) => {
                let action = &action.syntax.method;
                let cure = if operator.is_action {
                    "keep one of them".to_owned()
                } else {
                    format!("move `{name}` before `{action}`")
                };
                errors.push(Error::new(
                    name.span(),
                    format!("`{action}` ends the pipeline, so `{name}` cannot follow it; {cure}"),
                ));
            }
            (Some(operator), None) => {
                errors.extend(check_call(call, operator).err());
                action = operator.is_action.then_some(call);
            }
            (None, None) => errors.extend(
                operators::from_spark(&name.to_string())
                    .map(|ours| Error::new(name.span(), format!("`{name}` is Spark's spelling; write `{ours}`"))),
            ),
            (None, Some(_)) => {}
        }
    }
    let all = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    });
    all.map_or(Ok(()), Err)
}

fn check_call(call: &Call, operator: &Operator) -> syn::Result<()> {
    let name = &call.syntax.method;
    let expected: Vec<&str> =
        call.is_twin.then_some("partitions").into_iter().chain(operator.args.iter().copied()).collect();
    let given = call.syntax.args.len();
    if given != expected.len() {
        return Err(Error::new(name.span(), wrong_count(call, operator, &expected)));
    }
    if call.syntax.turbofish.is_none() && matches!(operator.kind, Kind::Borrow) {
        return Err(Error::new(name.span(), format!("`{name}` needs a type, as in `{name}::<(&str, u64)>()`")));
    }
    if let (Some(turbofish), false) = (&call.syntax.turbofish, matches!(operator.kind, Kind::Plain | Kind::Borrow)) {
        let hint = if operator.name == "collect" { "it always gives a `Vec`" } else { "its rows settle its types" };
        return Err(Error::new_spanned(turbofish, format!("`{name}` takes no type arguments: {hint}")));
    }
    call.syntax.args.iter().zip(expected).try_for_each(|(arg, role)| {
        check_arg(ungrouped(arg), role, operator)
            .map_err(|(tokens, problem)| Error::new_spanned(tokens, format!("`{name}` {problem}")))
    })
}

fn wrong_count(call: &Call, operator: &Operator, expected: &[&str]) -> String {
    let (name, given) = (operator.name, call.syntax.args.len());
    let written = |args: &[&str]| {
        let shown = args.iter().map(|arg| if arg.starts_with('|') { format!("{arg} …") } else { (*arg).to_owned() });
        shown.collect::<Vec<_>>().join(", ")
    };
    let count = match expected.len() {
        0 => "no arguments".to_owned(),
        1 => "1 argument".to_owned(),
        n => format!("{n} arguments"),
    };
    let has_closure = matches!(call.syntax.args.first().map(ungrouped), Some(Expr::Closure(_)));
    let by = operators::find(&format!("{}_by", name.trim_end_matches("_by_key")))
        .filter(|_| has_closure && expected.is_empty());
    let cure = match by {
        Some((by, _)) => format!("to compute a key from each row, write `{}({})`", by.name, written(by.args)),
        None if operator.twin != Twin::None && !call.is_twin && given == expected.len() + 1 => {
            format!(
                "to name a number of partitions, write `{name}_with({})`",
                written(&[&["partitions"], expected].concat())
            )
        }
        None => format!("write `{}({})`", call.syntax.method, written(expected)),
    };
    format!("`{}` takes {count}, not {given}; {cure}", call.syntax.method)
}

/// `role` is the argument's name in the table.
fn check_arg(arg: &Expr, role: &str, operator: &Operator) -> Result<(), (proc_macro2::TokenStream, String)> {
    let refuse = |problem: &str| Err((quote::quote!(#arg), problem.to_owned()));
    match (role, number(arg), arg) {
        ("partitions" | "partitioner", Some(..=0.0), _) => refuse("needs at least one partition"),
        ("size", Some(..=0.0), _) => refuse("needs a size of at least 1"),
        ("fraction", Some(..0.0), _) => refuse("needs a fraction that is not negative"),
        ("fraction", Some(fraction), _) if fraction > 1.0 && operator.name == "sample" => {
            refuse("needs a fraction from 0 to 1; for a number of rows, use `take_sample`")
        }
        ("start..end", _, Expr::Range(range)) if matches!(range.limits, syn::RangeLimits::Closed(_)) => {
            refuse("takes `start..end`, which leaves out `end`; add one to it")
        }
        (_, _, Expr::Closure(closure)) if role.starts_with('|') => {
            let (given, wanted) = (&closure.inputs, role.split(',').filter(|part| *part != "||").count());
            let (begin, end) = (&closure.inputs_begin, &closure.inputs_end);
            let cure = match (given.len(), wanted) {
                (given, wanted) if given == wanted => return Ok(()),
                (2.., 1)
                    if operator.name.ends_with("_by")
                        && operator.name != "group_by"
                        && operator.name != "distinct_by" =>
                {
                    format!("write `{role}` and return its key, or take a tuple apart with `|(a, b)|`")
                }
                (2.., 1) => "to take a tuple apart, put it in brackets: `|(a, b)|`".to_owned(),
                _ => format!("write `{role}`"),
            };
            let count = ["no parameters", "one parameter", "two parameters"][wanted];
            Err((quote::quote!(#begin #given #end), format!("needs a closure of {count}, not {}; {cure}", given.len())))
        }
        _ => Ok(()),
    }
}

/// The value of a literal, which may be negated.
fn number(expr: &Expr) -> Option<f64> {
    match expr {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => number(&unary.expr).map(|value| -value),
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(int) => int.base10_parse().ok(),
            Lit::Float(float) => float.base10_parse().ok(),
            _ => None,
        },
        _ => None,
    }
}
