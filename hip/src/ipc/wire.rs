//! What the two kinds of handle have in common.

use bytemuck::Pod;

use crate::error::{Error, ErrorKind, Result};

pub(super) fn encode(tag: &str, content: &impl Pod) -> Vec<u8> {
    [tag.as_bytes(), bytemuck::bytes_of(content)].concat()
}

pub(super) fn decode<C: Pod>(tag: &str, bytes: &[u8]) -> Result<C> {
    let content = bytes.strip_prefix(tag.as_bytes());
    content
        .and_then(|content| bytemuck::try_pod_read_unaligned(content).ok())
        .ok_or_else(|| {
            let (found, whole) = (bytes.len(), tag.len() + size_of::<C>());
            let message = format!(
                "these {found} bytes are not a handle, which has {whole} and starts with {tag:?}"
            );
            Error::new(ErrorKind::InvalidValue, message)
        })
}

pub(super) fn cannot_open(error: Error) -> Error {
    error.context(
        "cannot open the handle, which must be from another process that still has the object",
    )
}
