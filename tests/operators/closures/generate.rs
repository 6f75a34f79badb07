//! The build script of the tests. It writes the random chains of closures that `drops.rs` includes.
//!
//! Each chain takes a row of two parts apart, and then uses names that the caller has too.

use std::fmt::Write;
use std::path::Path;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

/// `drops.rs` has a number of each of these names in scope.
const NAMES: [&str; 5] = ["n", "row", "made", "turn", "r#type"];

/// What a closure does with one part of its row. `@` stands for the part's name.
#[derive(Clone, Copy)]
struct Use {
    statement: &'static str,
    /// A `usize` for the closure's last expression.
    value: &'static str,
    /// Whether the text suggests that the result could borrow from the part.
    may_lend: bool,
}

const USES: [Use; 10] = [
    Use { statement: "", value: "0", may_lend: false },
    Use { statement: "@.size();", value: "1", may_lend: false },
    Use { statement: "drop(@);", value: "2", may_lend: false },
    Use { statement: "if @.size() > 1 { drop(@); }", value: "3", may_lend: false },
    Use { statement: "", value: "consume(@)", may_lend: false },
    Use { statement: "", value: "format!(\"{:?}\", @).len()", may_lend: false },
    Use { statement: "", value: "@.size()", may_lend: true },
    Use { statement: "", value: "@.into_size()", may_lend: true },
    Use { statement: "let seen_# = &@;", value: "seen_#.size()", may_lend: true },
    Use { statement: "", value: "Logged::new(\"temporary\").size() + size_of_val(&@)", may_lend: true },
];

/// A row of the parts `L` and `R`, and its pattern for the names `l` and `r`.
const ROWS: [(&str, &str); 5] = [
    ("(L, R)", "(l, r)"),
    ("((L, 1u8), R)", "((l, _), r)"),
    ("Halves { left: L, right: R }", "Halves { left: l, right: r }"),
    ("Some((L, R)).ok_or(()).map_err(|()| (L, R))", "(Ok((l, r)) | Err((l, r)))"),
    ("(L, R, 'x')", "(l, r, 'x' | _)"),
];

/// An operator whose closure has the pattern `P`, the statements `S` and the value `V`.
const OPERATORS: [&str; 6] = [
    "map(|P| { S V })",
    "map(move |P| { S V })",
    "filter_map(|P| { S Some(V) })",
    "flat_map(|P| { S [V] })",
    "try_map(|P| { S Ok::<_, String>(V) })",
    "map_init(|| 0, |_, P| { S V })",
];

/// A closure that makes text of the number `A`, and of the caller's `B`.
const FOLLOWERS: [&str; 6] = [
    "|A| (A + B).to_string()",
    "|A| format!(\"{A} {B}\")",
    "|A| format!(\"{A:0B$}\")",
    "|A| format!(\"{:.B$}\", A as f64)",
    "|A| { let B = B + A; B.to_string() }",
    "|A| [A].map(|A| A * B)[0].to_string()",
];

fn main() {
    println!("cargo::rerun-if-changed=tests/operators/closures/generate.rs");
    println!("cargo::rerun-if-env-changed=RDD_CHAINS");
    let chains = std::env::var("RDD_CHAINS").map_or(40, |chains| chains.parse().unwrap());
    let (mut random, mut code) = (StdRng::seed_from_u64(0), String::new());
    for _ in 0..chains {
        writeln!(code, "same_events!({});", chain(&mut random)).unwrap();
    }
    std::fs::write(Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("chains.rs"), format!("{{\n{code}}}"))
        .unwrap();
}

fn chain(random: &mut StdRng) -> String {
    let mut names = NAMES;
    names.shuffle(random);
    let (row, pattern) = *ROWS.choose(random).unwrap();
    let (left, right) = (*USES.choose(random).unwrap(), *USES.choose(random).unwrap());

    // `pipeline!` refuses to drop two resources out of order, so there the right part is plain text.
    let is_out_of_order = right.may_lend && !left.may_lend;
    let has_unnamed_rest = pattern.contains("| _") && (left.may_lend || right.may_lend);
    if has_unnamed_rest {
        return chain(random);
    }
    let right_part = if is_out_of_order { "String::from(\"right\")" } else { "Logged::new(\"right\")" };
    let row = fill(row, &[("L", "Logged::new(\"left\")"), ("R", right_part)]);

    let [left, right] = [(left, names[0], "left"), (right, names[1], "right")]
        .map(|(used, name, side)| [used.statement, used.value].map(|code| code.replace('#', side).replace('@', name)));
    let (statements, value) = (format!("{} {}", left[0], right[0]), format!("{} + {}", left[1], right[1]));
    let pattern = fill(pattern, &[("l", names[0]), ("r", names[1])]);
    let operator = fill(OPERATORS.choose(random).unwrap(), &[("P", &pattern), ("S", &statements), ("V", &value)]);

    // Format strings take raw names without their prefix.
    let plain_names = Vec::from_iter(names.into_iter().filter(|name| !name.starts_with("r#")));
    let follower = FOLLOWERS.choose(random).unwrap().replace('A', plain_names[2]).replace('B', plain_names[0]);
    format!("source.map(|_| {row}).{operator}.inspect(|_| log(\"next\")).map({follower})")
}

/// Replaces whole words.
fn fill(template: &str, words: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for piece in template.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        text += words.iter().find(|(known, _)| *known == word).map_or(word, |(_, new)| new);
        text += &piece[word.len()..];
    }
    text
}
