//! MIGraphX's own file format, in which it says things about a program that no C function does.

use std::ffi::CStr;
use std::path::Path;

use migraphx_sys::{Version, migraphx_program};
use rmpv::{Value, ValueRef};
use tempfile::NamedTempFile;

use super::call::{c_path, call, create};
use super::handle::Owned;
use super::registry;
use crate::error::{Error, ErrorKind, Result, bail, ensure};

/// The decoder counts two for each level, and real programs have about ten levels.
const MAX_DEPTH: usize = 128;

/// The encodings that MIGraphX reads and writes.
pub(crate) const MESSAGE_PACK: &CStr = c"msgpack";
pub(crate) const JSON: &CStr = c"json";

pub(crate) fn save(program: &Owned<migraphx_program>, path: &Path, encoding: &CStr) -> Result<()> {
    let (program, name, encoding) = (program.as_raw(), c_path(path)?, encoding.as_ptr());
    // SAFETY: the options are new and copy the encoding, and saving only reads the program.
    unsafe {
        let owner = create!(migraphx_file_options_create())?;
        let options = owner.as_raw();
        call!(migraphx_file_options_set_file_format(options, encoding))?;
        call!(migraphx_save(program, name.as_ptr(), options))
    }
    .map_err(|error| error.meaning(ErrorKind::Io))
}

/// Loads a program. If it is compiled, its target must be loaded already, since MIGraphX would
/// load it here with no lock.
pub(crate) fn load(path: &Path) -> Result<Owned<migraphx_program>> {
    let (name, _tables) = (c_path(path)?, registry::read());
    // SAFETY: the name ends in NUL, and the options are new. They stand for MessagePack.
    unsafe {
        let options = create!(migraphx_file_options_create())?;
        create!(migraphx_load(name.as_ptr(), options.as_raw()))
    }
    .map_err(|error| error.meaning(ErrorKind::InvalidFile))
}

/// The C API saves and loads only through files.
pub(crate) fn scratch_file() -> Result<NamedTempFile> {
    NamedTempFile::with_prefix("migraphx-")
        .map_err(|error| Error::io("create a file in", &std::env::temp_dir(), error))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::io("read", path, error))
}

pub(crate) fn to_bytes(program: &Owned<migraphx_program>) -> Result<Vec<u8>> {
    let file = scratch_file()?;
    save(program, file.path(), MESSAGE_PACK)?;
    whole(read(file.path())?, file.path())
}

/// Checks what MIGraphX has just saved to `file`. It reports success on a full disk.
pub(crate) fn whole(saved: Vec<u8>, file: &Path) -> Result<Vec<u8>> {
    ensure!(
        decode(&saved).is_ok(),
        Io,
        "MIGraphX wrote only part of {}; is the disk full?",
        file.display()
    );
    Ok(saved)
}

pub(crate) fn from_bytes(saved: &[u8]) -> Result<Owned<migraphx_program>> {
    let file = scratch_file()?;
    write(file.path(), saved)?;
    load(file.path())
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).map_err(|error| Error::io("write", path, error))
}

/// Decodes the MessagePack value at the start of `bytes`, and returns what follows it too.
pub(crate) fn decode(mut bytes: &[u8]) -> Result<(ValueRef<'_>, &[u8])> {
    match rmpv::decode::read_value_ref_with_max_depth(&mut bytes, MAX_DEPTH) {
        Ok(value) => Ok((value, bytes)),
        Err(error) => bail!(InvalidFile, "the data is cut short or damaged ({error})"),
    }
}

pub(crate) fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("a vector takes any write");
    bytes
}

pub(crate) fn map<'k>(fields: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    let fields = fields.into_iter().map(|(key, value)| (key.into(), value));
    Value::Map(fields.collect())
}

/// A decoded value, with accessors that fail as a damaged file should.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(pub(crate) &'a ValueRef<'a>);

fn expected(what: &str) -> Error {
    Error::new(
        ErrorKind::InvalidFile,
        format!("this is not what MIGraphX saves: {what} is missing"),
    )
}

impl<'a> Node<'a> {
    pub(crate) fn entries(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let entries = match self.0 {
            ValueRef::Map(entries) => &entries[..],
            _ => &[],
        };
        entries.iter().map(|(key, value)| (Node(key), Node(value)))
    }

    /// MIGraphX writes an empty list as nil in places, so anything but a list has no items.
    pub(crate) fn items(self) -> impl DoubleEndedIterator<Item = Node<'a>> {
        self.0.as_array().into_iter().flatten().map(Node)
    }

    /// Of two equal keys MIGraphX keeps the last.
    pub(crate) fn find(self, key: &str) -> Option<Self> {
        let has_key = |(name, _): &(Self, Self)| name.is(key);
        self.entries()
            .filter(has_key)
            .last()
            .map(|(_, value)| value)
    }

    fn is(self, text: &str) -> bool {
        matches!(self.0, ValueRef::String(own) if own.as_str() == Some(text))
    }

    pub(crate) fn field(self, key: &str) -> Result<Self> {
        self.find(key)
            .ok_or_else(|| expected(&format!("the field `{key}`")))
    }

    /// A copy of a map with another value for one key.
    pub(crate) fn with_field(self, key: &str, value: Value) -> Value {
        let others = self.entries().filter(|(name, _)| !name.is(key));
        let others = others.map(|(name, value)| (name.0.to_owned(), value.0.to_owned()));
        Value::Map(others.chain([(key.into(), value)]).collect())
    }

    pub(crate) fn text(self) -> Result<&'a str> {
        match self.0 {
            ValueRef::String(text) => text.as_str(),
            _ => None,
        }
        .ok_or_else(|| expected("a string"))
    }

    pub(crate) fn signed(self) -> Result<i64> {
        match self.0 {
            ValueRef::Integer(number) => number.as_i64(),
            _ => None,
        }
        .ok_or_else(|| expected("an integer"))
    }

    pub(crate) fn size(self) -> Result<usize> {
        self.0
            .as_u64()
            .and_then(|size| size.try_into().ok())
            .ok_or_else(|| expected("a size"))
    }

    pub(crate) fn sizes(self) -> Result<Vec<usize>> {
        self.items().map(Self::size).collect()
    }

    /// The pieces in which MIGraphX saves binary data.
    pub(crate) fn pieces(self) -> Result<Vec<&'a [u8]>> {
        let piece = |node: Self| match node.0 {
            ValueRef::Binary(bytes) => Ok(*bytes),
            _ => Err(expected("a tensor's data")),
        };
        match piece(self) {
            Ok(whole) => Ok(vec![whole]),
            Err(_) => self.items().map(piece).collect(),
        }
    }
}

/// The version of the installed MIGraphX, such as `2.14.0`, which ROCm 7.1 has.
///
/// No C function gives it, so the first call reads it from a program saved to a temporary file.
pub fn version() -> Result<Version> {
    let text = full_version()?;
    match text.split('.').map(str::parse).collect::<Vec<_>>()[..] {
        [Ok(major), Ok(minor), Ok(patch), ..] => Ok(Version::new(major, minor, patch)),
        _ => bail!(NotSupported, "MIGraphX gives its version as {text:?}"),
    }
}

/// The version as saved programs hold it.
pub(crate) fn full_version() -> Result<&'static str> {
    static VERSION: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    if let Some(known) = VERSION.get() {
        return Ok(known);
    }
    // SAFETY: the function has no input.
    let bytes = to_bytes(&unsafe { create!(migraphx_program_create()) }?)?;
    let (program, _) = decode(&bytes)?;
    let found = Node(&program).field("migraphx_version")?.text()?;
    Ok(VERSION.get_or_init(|| found.to_owned()))
}
