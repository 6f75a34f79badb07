//! A *tape*: every call that a row's `Serialize` makes, as bytes that can be played to another serializer.
//!
//! A partitioned save sorts its rows by folder before it writes them. Those rows may borrow, and need not be
//! `Deserialize`, so they cannot be decoded again. Nor would the codec do, since it keeps only what a `Deserialize`
//! needs. Single values are as in the codec. Any other is:
//!
//! ```text
//! kind, u32 length of the rest, u32 count of parts, [u16 name, [u32 index, u16 name of the variant]], parts
//! ```

mod play;
mod record;

pub(crate) use play::Played;
pub(crate) use record::Taper;

/// The kinds of values that have names or parts. They follow the codec's tags.
mod kind {
    pub const SOME: u8 = 64;
    pub const SEQ: u8 = 65;
    pub const TUPLE: u8 = 66;
    pub const MAP: u8 = 67;
    /// These have a name. Each part of a struct comes after its own name.
    pub const UNIT_STRUCT: u8 = 68;
    pub const NEWTYPE_STRUCT: u8 = 69;
    pub const TUPLE_STRUCT: u8 = 70;
    pub const STRUCT: u8 = 71;
    /// These have a variant too.
    pub const UNIT_VARIANT: u8 = 72;
    pub const NEWTYPE_VARIANT: u8 = 73;
    pub const TUPLE_VARIANT: u8 = 74;
    pub const STRUCT_VARIANT: u8 = 75;
}
