//! MIGraphX's JSON, turned into its other form so that one set of checks serves both.

use rmpv::Value;
use serde_json::Value as Json;

use crate::error::{Result, bail};
use crate::ffi::mxr;

pub(super) fn to_message_pack(text: &[u8]) -> Result<Vec<u8>> {
    match serde_json::from_slice(text) {
        Ok(json) => Ok(mxr::encode(&convert(json))),
        Err(error) => bail!(InvalidFile, "the JSON is damaged: {error}"),
    }
}

/// The parser limits the depth.
fn convert(json: Json) -> Value {
    if let Some(bytes) = as_bytes(&json) {
        return Value::Binary(bytes);
    }
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(unsigned), _) => unsigned.into(),
            (_, Some(signed)) => signed.into(),
            _ => number.as_f64().map_or(Value::Nil, Value::from),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect(),
        Json::Object(fields) => {
            let convert = |(key, value): (String, Json)| (key.into(), convert(value));
            Value::Map(fields.into_iter().map(convert).collect())
        }
    }
}

/// MIGraphX writes binary data as `{"bytes": [..]}`.
fn as_bytes(json: &Json) -> Option<Vec<u8>> {
    let fields = json.as_object().filter(|fields| fields.len() == 1)?;
    let bytes = fields.get("bytes")?.as_array()?.iter();
    bytes.map(|byte| byte.as_u64()?.try_into().ok()).collect()
}
