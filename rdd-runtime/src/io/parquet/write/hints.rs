//! The shape of a column from the name of its Rust type. A `None` or an empty `Vec` shows nothing else of what it
//! could hold.

use serde::de::value::Error;

use super::node::{Node, Shape};
use super::options::{ColumnOptions, Digits};
use crate::base::known::Type;

/// Settles `node`, and those below it, as far as `type_name` is that of a common type.
#[cold]
pub(super) fn settle_by_name(node: &mut Node, type_name: &str, options: &ColumnOptions) -> Result<(), Error> {
    let type_name = type_name.trim_start_matches('&');
    if let Some(known) = Type::named(type_name) {
        if !known.is_enabled() {
            let feature = known.feature();
            return Err(node.error(format_args!("is a `{type_name}`, which needs rdd-runtime's feature `{feature}`")));
        }
        // Only text keeps the offset.
        return node
            .settle(if known == Type::ChronoOffset { Shape::Text } else { Shape::of_known(known.kind()) }, options);
    }
    let (path, arguments) =
        type_name.strip_suffix('>').and_then(|name| name.split_once('<')).unwrap_or((type_name, ""));
    let is_of_std = ["core::", "alloc::", "std::"].iter().any(|krate| path.starts_with(krate));
    let name = if is_of_std { path.rsplit("::").next().unwrap_or(path) } else { path };
    let shape = match name {
        "Option" | "Box" | "Arc" | "Rc" | "Cow" => {
            node.is_option |= name == "Option";
            return settle_by_name(node, arguments.trim_start_matches("'_, "), options);
        }
        "Vec" | "VecDeque" | "BTreeSet" => {
            node.settle(Shape::List, options)?;
            return settle_by_name(&mut node.children[0], arguments, options);
        }
        "BTreeMap" | "HashMap" => {
            node.settle(Shape::Map, options)?;
            let Some((key, value)) = arguments.split_once(", ").filter(|(key, _)| !key.contains(['<', '('])) else {
                return Ok(());
            };
            settle_by_name(&mut node.children[0], key, options)?;
            return settle_by_name(&mut node.children[1], value, options);
        }
        "bool" => Shape::Bool,
        "i8" => Shape::I8,
        "i16" => Shape::I16,
        "i32" => Shape::I32,
        "i64" | "isize" => Shape::I64,
        "u8" => Shape::U8,
        "u16" => Shape::U16,
        "u32" | "char" => Shape::U32,
        "u64" | "usize" => Shape::U64,
        "i128" | "u128" => {
            node.digits = Digits::OF_INTEGERS;
            Shape::Decimal
        }
        "f32" => Shape::F32,
        "f64" => Shape::F64,
        "str" | "String" | "PathBuf" | "IpAddr" | "Ipv4Addr" | "Ipv6Addr" | "SocketAddr" | "url::Url" => Shape::Text,
        _ => return Ok(()),
    };
    node.settle(shape, options)
}
