//! Clang's offload bundles, which hold one code object for each of several architectures.

use std::borrow::Cow;
use std::io::Read;

use super::image::{damaged, invalid};
use crate::error::Result;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// The most that a compressed bundle may expand to.
const MAX_EXPANDED: usize = u32::MAX as usize;

/// One code object of a bundle.
pub(super) struct Entry<'a> {
    /// Such as `gfx90a:xnack-`, or `amdgcnspirv`.
    target: &'a str,
    pub(super) code: &'a [u8],
}

impl Entry<'_> {
    pub(super) fn is_spirv(&self) -> bool {
        self.target.contains("spirv")
    }
}

/// Takes a little-endian number of `width` bytes off the front.
fn number(header: &mut &[u8], width: usize) -> Option<usize> {
    let mut bytes = [0; 8];
    bytes[..width].copy_from_slice(header.split_off(..width)?);
    u64::from_le_bytes(bytes).try_into().ok()
}

/// What a compressed bundle holds. Anything else comes back as it is.
pub(super) fn expand(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    const ZLIB: usize = 0;
    const ZSTD: usize = 1;
    let Some(mut rest) = bytes.strip_prefix(COMPRESSED_MAGIC) else {
        return Ok(bytes.into());
    };
    let mut field = |width| number(&mut rest, width).ok_or_else(|| damaged("a short header"));
    let (version, method) = (field(2)?, field(2)?);
    let (_file_size, size, _hash) = match version {
        1 => (0, field(4)?, field(8)?),
        2 => (field(4)?, field(4)?, field(8)?),
        3 => (field(8)?, field(8)?, field(8)?),
        _ => return Err(unknown_compression("version", version)),
    };
    if size > MAX_EXPANDED {
        return Err(invalid(format_args!(
            "it expands to {size} bytes, and the limit is {MAX_EXPANDED}"
        )));
    }
    let expanded = match method {
        ZLIB => {
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(rest, size).map_err(damaged)?
        }
        ZSTD => {
            let mut expanded = Vec::new();
            let decoder = ruzstd::decoding::StreamingDecoder::new(rest).map_err(damaged)?;
            let mut limited = decoder.take(size as u64 + 1);
            limited.read_to_end(&mut expanded).map_err(damaged)?;
            expanded
        }
        _ => return Err(unknown_compression("method", method)),
    };
    if expanded.len() != size {
        return Err(damaged("it does not expand to the size in its header"));
    }
    Ok(expanded.into())
}

fn unknown_compression(field: &str, value: usize) -> crate::error::Error {
    invalid(format_args!(
        "its compression has the unknown {field} {value}; build it with --no-offload-compress"
    ))
}

/// The device code in a bundle, or `None` if `bytes` are something else.
pub(super) fn entries(bytes: &[u8]) -> Result<Option<Vec<Entry<'_>>>> {
    let Some(mut header) = bytes.strip_prefix(MAGIC) else {
        return Ok(None);
    };
    let mut read = || {
        let mut entries = Vec::new();
        for _ in 0..number(&mut header, 8)? {
            let (offset, size) = (number(&mut header, 8)?, number(&mut header, 8)?);
            let id_len = number(&mut header, 8)?;
            let id = str::from_utf8(header.split_off(..id_len)?).ok()?;
            let code = bytes.get(offset..)?.get(..size)?;
            if id.starts_with("hip") {
                // The triple in front has three parts or four, depending on the compiler.
                let start = id.find("gfx").or_else(|| id.rfind("amdgcnspirv"));
                let target = &id[start.unwrap_or(0)..];
                entries.push(Entry { target, code });
            }
        }
        Some(entries)
    };
    let entries = read().ok_or_else(|| damaged("an entry reaches past the end of the bundle"))?;
    Ok(Some(entries))
}

/// The code for a device of `arch`. As HIP does, this prefers the processor's own to its family's,
/// and passes over code for another setting of a feature.
pub(super) fn choose<'a>(entries: &[Entry<'a>], arch: &str) -> Result<&'a [u8]> {
    let (processor, features) = arch.split_once(':').unwrap_or((arch, ""));
    let is_for = |wanted: &str, entry: &Entry<'_>| {
        let mut parts = entry.target.split(':');
        parts.next() == Some(wanted) && parts.all(|part| features.split(':').any(|own| own == part))
    };
    let chosen = std::iter::once(processor.to_owned())
        .chain(families(processor))
        .find_map(|wanted| entries.iter().find(|entry| is_for(&wanted, entry)));
    chosen.map(|entry| entry.code).ok_or_else(|| {
        let targets: Vec<_> = entries.iter().map(|entry| entry.target).collect();
        let spirv = match entries.iter().any(Entry::is_spirv) {
            true => ", and the parameters of kernels in SPIR-V cannot be checked",
            false => "",
        };
        invalid(format_args!(
            "it has code for {targets:?} but none for {arch}{spirv}; add that architecture to its build"
        ))
    })
}

/// The generic targets that can serve a processor, narrowest first. Its name is `gfx`, a major
/// number, a minor digit and a stepping.
fn families(processor: &str) -> Vec<String> {
    let parts = processor.len().checked_sub(2).and_then(|at| {
        let (major, rest) = processor.split_at_checked(at)?;
        Some((major, rest.split_at_checked(1)?))
    });
    match parts {
        None | Some(("gfx9", ("0", "8" | "a"))) => Vec::new(),
        Some(("gfx9", ("4" | "5", _))) => vec!["gfx9-4-generic".to_owned()],
        Some((major, (minor, _))) => {
            vec![
                format!("{major}-{minor}-generic"),
                format!("{major}-generic"),
            ]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected choices are those of `TargetGenericMap` in HIP's hip_fatbin.cpp.
    #[test]
    fn each_processor_gets_its_own_code_or_its_family_s() {
        let entries = [
            "amdgcnspirv",
            "gfx9-generic",
            "gfx9-4-generic:xnack-",
            "gfx10-1-generic",
            "gfx10-3-generic",
            "gfx11-generic",
            "gfx12-generic",
            "gfx90a:xnack+",
            "gfx90a:xnack-",
            "gfx1101",
        ]
        .map(|target| Entry {
            target,
            code: target.as_bytes(),
        });
        for (arch, expected) in [
            ("gfx906:sramecc+:xnack-", Some("gfx9-generic")),
            ("gfx90c:xnack-", Some("gfx9-generic")),
            ("gfx908:sramecc+:xnack-", None),
            ("gfx90a:sramecc+:xnack-", Some("gfx90a:xnack-")),
            ("gfx942:sramecc+:xnack-", Some("gfx9-4-generic:xnack-")),
            ("gfx950:sramecc+:xnack-", Some("gfx9-4-generic:xnack-")),
            ("gfx942:sramecc+:xnack+", None),
            ("gfx1012:xnack-", Some("gfx10-1-generic")),
            ("gfx1036", Some("gfx10-3-generic")),
            ("gfx1101", Some("gfx1101")),
            ("gfx1152", Some("gfx11-generic")),
            ("gfx1201", Some("gfx12-generic")),
            ("gfx803", None),
            ("sm_90", None),
        ] {
            let chosen = choose(&entries, arch).ok();
            assert_eq!(chosen, expected.map(str::as_bytes), "{arch}");
        }
    }
}
