//! Operators with their attributes.

use std::fmt;

use migraphx_sys::migraphx_operation;
use rmpv::Value as Saved;

use crate::error::{ErrorKind, Result, bail, ensure};
use crate::ffi::{Owned, c_string, create, mxr, registry};
use crate::value::{DataType, Shape};

const MAX_NESTING: usize = 16;

/// One of MIGraphX's operators, with its attributes. A name alone converts to one.
///
/// ```
/// use migraphx::{DataType, Operation};
///
/// let mean = Operation::new("reduce_mean").attribute("axes", [1, 2]);
/// let to_half = Operation::new("convert").attribute("target_type", DataType::F16);
/// assert_eq!(mean.to_string(), r#"reduce_mean {"axes":[1,2]}"#);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    name: String,
    attributes: Vec<(String, Attribute)>,
}

impl Operation {
    /// The operator with this name, and its default attributes. `migraphx-driver op --list` prints
    /// the names. An unknown one is refused when it is added to a module.
    #[doc(alias = "migraphx_operation_create")]
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            attributes: Vec::new(),
        }
    }

    /// Sets an attribute. One that is a C++ enumeration, such as the `mode` of `pooling`, takes the
    /// enumerator's number.
    #[must_use]
    pub fn attribute(mut self, key: impl Into<String>, value: impl Into<Attribute>) -> Self {
        let key = key.into();
        self.attributes.retain(|(other, _)| *other != key);
        self.attributes.push((key, value.into()));
        self
    }

    /// The operator's name.
    #[doc(alias = "migraphx_operation_name")]
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.attributes
            .iter()
            .map(|(key, value)| (key.as_str(), &value.0))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.attributes()
            .find_map(|(other, value)| (other == key).then_some(value))
    }

    /// The integers of an attribute, whether it is one or a list; none if it is not set.
    pub(crate) fn integers(&self, key: &str) -> Vec<i128> {
        self.get(key).map(Value::integers).unwrap_or_default()
    }

    /// The attributes, as MIGraphX serialises them.
    pub(crate) fn to_saved(&self, depth: usize) -> Result<Saved> {
        let field = |(key, value): (&str, &Value)| Ok((key.into(), value.to_saved(depth)?));
        self.attributes()
            .map(field)
            .collect::<Result<_>>()
            .map(Saved::Map)
    }

    pub(crate) fn to_handle(&self) -> Result<Owned<migraphx_operation>> {
        let json = json(&self.to_saved(0)?);
        // MIGraphX uses the text as a printf format.
        let (name, format) = (c_string(&self.name)?, c_string(&json.replace('%', "%%"))?);
        let _tables = registry::read();
        // SAFETY: both strings end in NUL. The format has no conversion, so it reads no argument,
        // and its result is shorter than the buffer of twice its length that MIGraphX gives it.
        unsafe { create!(migraphx_operation_create(name.as_ptr(), format.as_ptr())) }
            .map_err(|error| error.meaning(ErrorKind::InvalidProgram))
    }
}

impl From<&str> for Operation {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<&Operation> for Operation {
    fn from(operation: &Operation) -> Self {
        operation.clone()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_saved(0) {
            Ok(saved) if !self.attributes.is_empty() => write!(f, "{} {}", self.name, json(&saved)),
            _ => f.write_str(&self.name),
        }
    }
}

/// The value of an [`Operation`]'s attribute.
///
/// It converts from a number, a `bool`, a string, a [`DataType`], a [`Shape`], an `Operation`, or
/// an array, slice or vector of those.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute(Value);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    Type(DataType),
    Shape(Shape),
    Operation(Box<Operation>),
    List(Vec<Value>),
}

impl Value {
    /// The numbers in the value as MIGraphX converts them where it wants integers.
    pub(crate) fn integers(&self) -> Vec<i128> {
        match self {
            Self::Bool(flag) => vec![i128::from(*flag)],
            Self::Integer(integer) => vec![*integer],
            Self::Float(float) => vec![*float as i128],
            Self::List(items) => items.iter().flat_map(Self::integers).collect(),
            _ => Vec::new(),
        }
    }

    fn to_saved(&self, depth: usize) -> Result<Saved> {
        ensure!(
            depth <= MAX_NESTING,
            InvalidProgram,
            "attributes nest at most {MAX_NESTING} deep"
        );
        Ok(match self {
            Self::Bool(flag) => (*flag).into(),
            Self::Integer(integer @ ..0) => (*integer as i64).into(),
            Self::Integer(integer) => (*integer as u64).into(),
            Self::Float(float) if float.is_nan() => {
                bail!(NotSupported, "the C API cannot pass NaN as an attribute")
            }
            // JSON has no infinity, but the largest double becomes one in a float attribute.
            Self::Float(float) => float.clamp(f64::MIN, f64::MAX).into(),
            Self::Text(text) => text.as_str().into(),
            Self::Type(data_type) => match data_type.ordinal() {
                Some(ordinal) => ordinal.into(),
                None => bail!(NotSupported, "the type {data_type} cannot be an attribute"),
            },
            Self::Shape(shape) => shape.to_saved(),
            Self::Operation(operation) => mxr::map([
                ("name", operation.name().into()),
                ("operator", operation.to_saved(depth + 1)?),
            ]),
            Self::List(items) => {
                let items = items.iter().map(|item| item.to_saved(depth + 1));
                Saved::Array(items.collect::<Result<_>>()?)
            }
        })
    }
}

/// MIGraphX rewrites the text before it parses it, and copes only with escapes by number.
fn json(value: &Saved) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    let field = |(key, value): &(Saved, Saved)| format!("{}:{}", json(key), json(value));
    match value {
        Saved::F64(float) => format!("{float:?}"),
        Saved::String(text) => {
            let characters = text.as_str().unwrap_or_default().chars();
            format!("\"{}\"", String::from_iter(characters.map(escape)))
        }
        Saved::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(json)).join(",")),
        Saved::Map(fields) => format!("{{{}}}", Vec::from_iter(fields.iter().map(field)).join(",")),
        other => other.to_string(),
    }
}

macro_rules! attributes {
    ($($($source:ty),+ => |$value:ident| $convert:expr;)+) => {$($(
        impl From<$source> for Attribute {
            fn from($value: $source) -> Self {
                Self($convert)
            }
        }
    )+)+};
}

attributes! {
    bool => |flag| Value::Bool(flag);
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => |integer| Value::Integer(integer as i128);
    f32 => |float| Value::Float(float.into());
    f64 => |float| Value::Float(float);
    &str => |text| Value::Text(text.to_owned());
    String => |text| Value::Text(text);
    DataType => |data_type| Value::Type(data_type);
    Shape => |shape| Value::Shape(shape);
    &Shape => |shape| Value::Shape(shape.clone());
    Operation => |operation| Value::Operation(Box::new(operation));
}

impl<T: Into<Attribute>> FromIterator<T> for Attribute {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Value::List(
            items.into_iter().map(|item| item.into().0).collect(),
        ))
    }
}

impl<T: Into<Attribute>> From<Vec<T>> for Attribute {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Attribute>, const N: usize> From<[T; N]> for Attribute {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Attribute> + Clone> From<&[T]> for Attribute {
    fn from(items: &[T]) -> Self {
        items.iter().cloned().collect()
    }
}
