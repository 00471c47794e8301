//! A file or buffer as a protobuf input that seeks over whatever is skipped.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use prost::bytes::{Buf, BufMut};

use crate::fault::{Result, ensure, fault};

const WINDOW_BYTES: u64 = 8192;

trait Medium: Read + Seek + Send + Sync {}
impl<T: Read + Seek + Send + Sync> Medium for T {}

/// The bytes of a model. It holds one small window of them at a time, so weights are never copied.
pub struct Source<'a> {
    medium: Box<dyn Medium + 'a>,
    len: u64,
    /// The part of the input that is still to be read.
    unread: Range<u64>,
    window: Vec<u8>,
    window_start: u64,
    /// `Buf` cannot fail, so a failed read gives zeros and is reported afterwards.
    failure: Option<io::Error>,
}

impl<'a> Source<'a> {
    /// A model in memory.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self::new(Box::new(Cursor::new(bytes)), bytes.len() as u64)
    }

    /// A model in a regular file.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let metadata = path.as_ref().metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(Self::new(Box::new(File::open(path)?), metadata.len()))
    }

    fn new(medium: Box<dyn Medium + 'a>, len: u64) -> Self {
        Self {
            medium,
            len,
            unread: 0..0,
            window: Vec::new(),
            window_start: 0,
            failure: None,
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn position(&self) -> u64 {
        self.unread.start
    }

    /// Runs `read` on the bytes in `span`.
    pub(crate) fn read<T>(
        &mut self,
        span: Range<u64>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        ensure!(span.end <= self.len, "a file changed while it was read");
        self.unread = span;
        self.move_window();
        let result = read(self);
        match self.failure.take() {
            Some(error) => Err(fault!("reading failed: {error}")),
            None => result,
        }
    }

    /// A copy of the bytes in `span`.
    pub(crate) fn copy(&mut self, span: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append(span, &mut bytes)?;
        Ok(bytes)
    }

    /// Adds the bytes in `span` to `bytes`.
    pub(crate) fn append(&mut self, span: Range<u64>, bytes: &mut Vec<u8>) -> Result<()> {
        self.read(span, |source| {
            bytes.put(source);
            Ok(())
        })
    }

    /// Refuses the stand-in that Git leaves where Git LFS has not fetched the real file.
    pub(crate) fn refuse_lfs_pointer(&mut self) -> Result<()> {
        const START: &[u8] = b"version https://git-lfs.";
        ensure!(
            self.copy(0..self.len.min(START.len() as u64))? != START,
            "it is a Git LFS pointer, not the file itself; fetch the file with `git lfs pull`"
        );
        Ok(())
    }

    fn move_window(&mut self) {
        let start = self.unread.start;
        if (self.window_start..self.window_start + self.window.len() as u64).contains(&start) {
            return;
        }
        self.window_start = start;
        self.window
            .resize(WINDOW_BYTES.min(self.len - start) as usize, 0);
        let filled = self
            .medium
            .seek(SeekFrom::Start(start))
            .and_then(|_| self.medium.read_exact(&mut self.window));
        if let Err(error) = filled {
            self.window.fill(0);
            self.failure.get_or_insert(error);
        }
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({} bytes)", self.len)
    }
}

#[doc(hidden)]
impl Buf for Source<'_> {
    fn remaining(&self) -> usize {
        (self.unread.end - self.unread.start) as usize
    }

    fn chunk(&self) -> &[u8] {
        let ahead = &self.window[(self.unread.start - self.window_start) as usize..];
        &ahead[..ahead.len().min(self.remaining())]
    }

    fn advance(&mut self, count: usize) {
        self.unread.start += count.min(self.remaining()) as u64;
        self.move_window();
    }
}
