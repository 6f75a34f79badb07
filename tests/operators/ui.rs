//! What the compiler says about common mistakes. After a change, run this with `TRYBUILD=overwrite`,
//! and read each message that differs.

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the messages are those of Rust 1.95")]
fn mistakes_get_the_messages_beside_them() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
