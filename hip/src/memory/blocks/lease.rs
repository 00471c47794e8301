//! A buffer's hold on an allocator's block.

use std::sync::{Arc, Mutex};

use super::cache::{Block, Cache};
use crate::ffi::lock;

/// Gives the block back when dropped, which is after the buffer's own reference to it.
pub(crate) struct Lease {
    cache: Arc<Mutex<Cache>>,
    block: Option<Block>,
    /// The index of the stream that took it.
    stream: usize,
}

impl Lease {
    #[inline]
    pub(crate) fn new(cache: Arc<Mutex<Cache>>, block: Block, stream: usize) -> Self {
        let block = Some(block);
        Self {
            cache,
            block,
            stream,
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            lock(&self.cache).give_back(block, self.stream);
        }
    }
}
