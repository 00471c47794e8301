//! Tensor data that lies in another file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use crate::fault::{Result, ensure, fault};
use crate::protobuf::source::Source;

/// MIGraphX ignores the keys and takes the values in this order.
const KEYS: [&str; 3] = ["location", "offset", "length"];

/// The folder that a model's external data must stay within.
pub(crate) struct Folder {
    path: Option<PathBuf>,
    /// The real path and the size of each file found so far, by its location in the model.
    files: BTreeMap<String, (PathBuf, u64)>,
}

impl Folder {
    /// With no folder, all external data is refused.
    pub(crate) fn new(path: Option<&Path>) -> Self {
        // Joining makes the empty parent of a bare file name usable.
        Self {
            path: path.map(|path| Path::new(".").join(path)),
            files: BTreeMap::new(),
        }
    }

    /// The real paths of the files found so far.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        self.files.values().map(|(path, _)| path.clone()).collect()
    }

    /// The file that holds a tensor of `bytes` bytes, and where in it.
    pub(crate) fn locate(
        &mut self,
        entries: &[(String, String)],
        bytes: u64,
    ) -> Result<(&Path, Range<u64>)> {
        let keys: Vec<&str> = entries.iter().map(|entry| entry.0.as_str()).collect();
        ensure!(
            keys.iter().zip(KEYS).all(|(&key, due)| key == due),
            "its external data has the keys {keys:?}, but MIGraphX reads them by position as {KEYS:?}; \
             load and save the model with the onnx Python package, which writes that order"
        );
        let number = |index: usize| {
            let parse = |(key, value): &(String, String)| {
                value
                    .trim()
                    .parse::<u64>()
                    .map_err(|_| fault!("its external {key} {value:?} is not a number"))
            };
            entries.get(index).map(parse).transpose()
        };
        let offset = number(1)?.unwrap_or(0);
        // A length of 0 stands for the rest of the file.
        let length = number(2)?.filter(|&length| length > 0).unwrap_or(bytes);
        ensure!(
            length == bytes,
            "its external length is {length} bytes, but its dimensions need {bytes}"
        );

        let location = &entries[0].1;
        if !self.files.contains_key(location) {
            let file = self
                .find(location)
                .map_err(|fault| fault.within(format_args!("external data {location:?}")))?;
            self.files.insert(location.clone(), file);
        }
        let (path, size) = &self.files[location];
        let end = offset.saturating_add(bytes);
        ensure!(
            end <= *size,
            "its data ends at byte {end} of {path:?}, which is cut short at {size} bytes"
        );
        Ok((path, offset..end))
    }

    fn find(&self, location: &str) -> Result<(PathBuf, u64)> {
        let folder = self.path.as_deref().ok_or_else(|| {
            fault!("there is no folder to look in; parse the model from its file, or name the folder in the options")
        })?;
        let unreadable = |error| fault!("it cannot be read in {folder:?}: {error}");
        let outside = || {
            fault!(
                "it lies outside the model's folder {folder:?}; copy it there, or name its folder in the options"
            )
        };
        // Refused before any look at the disk, so that a model cannot ask which files exist.
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(descends) {
            return Err(outside());
        }
        let real_folder = folder.canonicalize().map_err(unreadable)?;
        let path = folder.join(location).canonicalize().map_err(unreadable)?;
        if !path.starts_with(&real_folder) && !is_hub_blob(&path, &real_folder) {
            return Err(outside());
        }
        let mut source = Source::open(&path).map_err(unreadable)?;
        source.refuse_lfs_pointer()?;
        Ok((path, source.len()))
    }
}

/// In a Hugging Face cache, the files under `CACHE/models--NAME/snapshots/` are links into
/// `CACHE/models--NAME/blobs/`, which may lead on to the shared `CACHE/blobs/`.
fn is_hub_blob(file: &Path, folder: &Path) -> bool {
    let snapshots = folder
        .ancestors()
        .filter(|ancestor| ancestor.ends_with("snapshots"));
    let mut repositories = snapshots.filter_map(Path::parent).filter(|repository| {
        repository
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("--"))
    });
    repositories.any(|repository| {
        file.starts_with(repository.join("blobs"))
            || file.starts_with(repository.with_file_name("blobs"))
    })
}
