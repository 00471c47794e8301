//! MIGraphX's JSON, turned into its other form so that one set of checks serves both.

use rmpv::Value;
use serde_json::Value as Json;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::mxr;

pub(super) fn to_message_pack(text: &[u8]) -> Result<Vec<u8>> {
    let json = serde_json::from_slice(text).map_err(|error| {
        Error::new(
            ErrorKind::InvalidFile,
            format!("the JSON is damaged: {error}"),
        )
    })?;
    Ok(mxr::encode(&convert(json)))
}

/// The parser limits the depth.
fn convert(json: Json) -> Value {
    if let Some(bytes) = as_bytes(&json) {
        return Value::Binary(bytes);
    }
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => {
            let integer = number
                .as_u64()
                .map(Value::from)
                .or(number.as_i64().map(Value::from));
            integer
                .or(number.as_f64().map(Value::from))
                .unwrap_or(Value::Nil)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect(),
        Json::Object(fields) => Value::Map(
            fields
                .into_iter()
                .map(|(key, value)| (key.into(), convert(value)))
                .collect(),
        ),
    }
}

/// MIGraphX writes binary data as `{"bytes": [..]}`.
fn as_bytes(json: &Json) -> Option<Vec<u8>> {
    let list = json
        .as_object()
        .filter(|fields| fields.len() == 1)?
        .get("bytes")?
        .as_array()?;
    list.iter()
        .map(|byte| byte.as_u64()?.try_into().ok())
        .collect()
}
