//! Operators with their attributes.

use std::fmt::{self, Write};

use migraphx_sys::migraphx_operation;

use crate::error::{ErrorKind, Result, bail, ensure};
use crate::ffi::{Owned, c_string, create, registry};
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

    pub(crate) fn to_handle(&self) -> Result<Owned<migraphx_operation>> {
        let mut json = String::new();
        write_object(&mut json, self.attributes(), 0)?;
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
        let mut json = String::new();
        if self.attributes.is_empty() || write_object(&mut json, self.attributes(), 0).is_err() {
            return f.write_str(&self.name);
        }
        write!(f, "{} {json}", self.name)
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

    fn write(&self, json: &mut String, depth: usize) -> Result<()> {
        ensure!(
            depth <= MAX_NESTING,
            InvalidProgram,
            "attributes nest at most {MAX_NESTING} deep"
        );
        match self {
            Self::Bool(flag) => json.push_str(&flag.to_string()),
            Self::Integer(integer) => json.push_str(&integer.to_string()),
            Self::Float(float) => {
                ensure!(
                    !float.is_nan(),
                    NotSupported,
                    "the C API cannot pass NaN as an attribute"
                );
                // JSON has no infinity, but the largest double becomes one in a float attribute.
                json.push_str(&format!("{:?}", float.clamp(f64::MIN, f64::MAX)));
            }
            Self::Text(text) => write_text(json, text),
            Self::Type(data_type) => match data_type.ordinal() {
                Some(ordinal) => json.push_str(&ordinal.to_string()),
                None => bail!(NotSupported, "the type {data_type} cannot be an attribute"),
            },
            Self::Shape(shape) => write_shape(json, shape),
            Self::Operation(operation) => {
                json.push_str("{\"name\":");
                write_text(json, &operation.name);
                json.push_str(",\"operator\":");
                write_object(json, operation.attributes(), depth + 1)?;
                json.push('}');
            }
            Self::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.push_str(if index == 0 { "" } else { "," });
                    item.write(json, depth + 1)?;
                }
                json.push(']');
            }
        }
        Ok(())
    }
}

fn write_object<'a>(
    json: &mut String,
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
    depth: usize,
) -> Result<()> {
    json.push('{');
    for (index, (key, value)) in fields.enumerate() {
        json.push_str(if index == 0 { "" } else { "," });
        write_text(json, key);
        json.push(':');
        value.write(json, depth)?;
    }
    json.push('}');
    Ok(())
}

fn write_text(json: &mut String, text: &str) {
    json.push('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\' | ..' ') {
            let _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json.push('"');
}

/// The fields of `migraphx_to_value` in shape.cpp.
fn write_shape(json: &mut String, shape: &Shape) {
    let lengths = if shape.is_dynamic() {
        &[]
    } else {
        shape.lengths()
    };
    let dimensions = shape.dynamic_dimensions().iter().map(|dimension| {
        let (min, max) = dimension.range().into_inner();
        format!(
            r#"{{"min":{min},"max":{max},"optimals":{:?}}}"#,
            dimension.optimals()
        )
    });
    let _ = write!(
        json,
        r#"{{"type":"{}","lens":{lengths:?},"strides":{:?},"dynamic_dimensions":[{}],"sub_shapes":["#,
        shape.data_type().saved_name(),
        shape.strides(),
        dimensions.collect::<Vec<_>>().join(","),
    );
    for (index, member) in shape.members().iter().enumerate() {
        json.push_str(if index == 0 { "" } else { "," });
        write_shape(json, member);
    }
    json.push_str("]}");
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
