//! The bytes of one entry.

use twox_hash::XxHash3_128;

use super::super::job::Output;
use crate::error::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"HIPKERNL";
pub(super) const FORMAT: u32 = 1;

/// Appends `bytes` behind their length.
pub(super) fn put(all: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    all.extend((bytes.as_ref().len() as u64).to_le_bytes());
    all.extend(bytes.as_ref());
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
    rest.split_off(..usize::try_from(len).ok()?)
}

fn header(key: u128) -> Vec<u8> {
    [MAGIC, &FORMAT.to_le_bytes(), &key.to_le_bytes()].concat()
}

pub(super) fn encode(output: &Output, key: u128) -> Vec<u8> {
    let mut bytes = header(key);
    put(&mut bytes, &output.code);
    put(&mut bytes, &output.log);
    for (expression, symbol) in &output.lowered_names {
        put(&mut bytes, expression);
        put(&mut bytes, symbol);
    }
    bytes.extend(XxHash3_128::oneshot(&bytes).to_le_bytes());
    bytes
}

pub(super) fn decode(bytes: &[u8], key: u128) -> Result<Output> {
    let unusable = |why| Error::new(ErrorKind::InvalidImage, why);
    let (checked, _) = bytes
        .split_last_chunk()
        .filter(|&(checked, sum)| XxHash3_128::oneshot(checked).to_le_bytes() == *sum)
        .ok_or_else(|| unusable("the entry is truncated or damaged"))?;
    (checked.strip_prefix(&*header(key)).and_then(fields))
        .ok_or_else(|| unusable("the entry is of another format, or for another source"))
}

fn fields(mut rest: &[u8]) -> Option<Output> {
    let text = |rest: &mut &[u8]| String::from_utf8(take(rest)?.to_vec()).ok();
    let mut output = Output {
        code: take(&mut rest)?.to_vec(),
        log: text(&mut rest)?,
        lowered_names: Default::default(),
    };
    while !rest.is_empty() {
        output
            .lowered_names
            .insert(text(&mut rest)?, text(&mut rest)?);
    }
    Some(output)
}
