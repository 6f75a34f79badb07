//! What the compiler says about common mistakes. After a change, run this with `TRYBUILD=overwrite`,
//! and read each message that differs.

#[test]
fn mistakes_get_the_messages_beside_them() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
