//! A model's files, in a folder or on Hugging Face.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use hip::bytemuck::pod_read_unaligned;
use hip::half::{bf16, f16};
use hip::{DeviceSliceMut, Stream};
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use super::{Result, download, ensure};

pub(crate) enum Files {
    Folder(PathBuf),
    Hub { repository: String, cache: PathBuf },
}

/// Whether `name` has this many parts, and stays inside the folder that it is joined to.
fn is_plain(name: &str, parts: usize) -> bool {
    let found = Vec::from_iter(Path::new(name).components());
    found.len() == parts && found.iter().all(|c| matches!(c, Component::Normal(_)))
}

impl Files {
    pub(crate) fn new(model: &str, cache: &Path) -> Result<Self> {
        if Path::new(model).is_dir() {
            return Ok(Self::Folder(model.into()));
        }
        ensure!(
            is_plain(model, 2),
            "{model} is neither a folder nor a name on Hugging Face, such as OWNER/MODEL"
        );
        let (repository, cache) = (model.trim_end_matches('/').into(), cache.into());
        Ok(Self::Hub { repository, cache })
    }

    fn is_here(&self, name: &str) -> bool {
        match self {
            Self::Folder(folder) => folder.join(name).is_file(),
            Self::Hub { repository, cache } => cache.join(repository).join(name).is_file(),
        }
    }

    pub(crate) fn path(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) if self.is_here(name) => Ok(folder.join(name)),
            Self::Folder(folder) => Err(format!("{} is missing", folder.join(name).display()))?,
            Self::Hub { repository, cache } => download::fetch(repository, name, cache),
        }
    }

    /// What `parse` makes of a file. An error names the file.
    pub(crate) fn open<T>(&self, name: &str, parse: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let path = self.path(name)?;
        parse(&path).map_err(|error| format!("cannot read {}: {error}", path.display()).into())
    }

    pub(crate) fn text(&self, name: &str) -> Result<String> {
        self.open(name, |path| {
            Ok(fs::read_to_string(path)?.replace("\r\n", "\n"))
        })
    }

    pub(crate) fn json(&self, name: &str) -> Result<Value> {
        self.open(name, |path| Ok(serde_json::from_slice(&fs::read(path)?)?))
    }

    /// Maps the one file of weights, or each that the index lists.
    pub(crate) fn map_weights(&self) -> Result<Vec<Mmap>> {
        const WHOLE: &str = "model.safetensors";
        const INDEX: &str = "model.safetensors.index.json";
        if !self.is_here(INDEX) {
            match self.path(WHOLE) {
                Ok(_) => return Ok(vec![self.open(WHOLE, map)?]),
                Err(missing) => self.path(INDEX).map_err(|_| missing)?,
            };
        }
        let index = serde_json::from_value(self.json(INDEX)?["weight_map"].take());
        let index: BTreeMap<String, String> = index.map_err(|error| format!("{INDEX}: {error}"))?;
        let shard = |name: &String| {
            ensure!(
                is_plain(name, 1),
                "{INDEX} lists {name}, which is not beside it"
            );
            self.open(name, map)
        };
        let names = BTreeSet::from_iter(index.values());
        names.into_iter().map(shard).collect()
    }
}

fn map(path: &Path) -> Result<Mmap> {
    // SAFETY: nothing changes a model's files while it loads. A download is renamed into place.
    let mapped = unsafe { Mmap::map(&File::open(path)?) }?;
    SafeTensors::read_metadata(&mapped)
        .map_err(|error| format!("it is cut short or damaged ({error}); fetch it again"))?;
    Ok(mapped)
}

/// Copies the tensor `name` from whichever shard has it to `target`, as bf16.
pub(crate) fn upload(
    stream: &Stream,
    shards: &[SafeTensors<'_>],
    name: &str,
    shape: &[usize],
    target: DeviceSliceMut<'_, bf16>,
) -> Result<()> {
    let tensor = shards.iter().find_map(|shard| shard.tensor(name).ok());
    let tensor = tensor.ok_or_else(|| format!("the weights have no {name}"))?;
    let (found, bytes) = (tensor.shape(), tensor.data());
    ensure!(
        found == shape,
        "{name} has the shape {found:?}, but config.json implies {shape:?}"
    );
    let (size, read): (_, fn(&[u8]) -> f32) = match tensor.dtype() {
        // Straight from the mapping.
        Dtype::BF16 => return Ok(stream.copy_from_host(bytes, target.into_bytes())?),
        Dtype::F16 => (2, |number| pod_read_unaligned::<f16>(number).into()),
        Dtype::F32 => (4, pod_read_unaligned),
        other => Err(format!("{name} is {other}, not BF16, F16 or F32"))?,
    };
    let converted = Vec::from_iter(bytes.chunks(size).map(read).map(bf16::from_f32));
    Ok(stream.copy_from_host(&converted, target)?)
}
