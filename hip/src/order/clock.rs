//! Vector clocks over streams.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The last epoch of a stream that the host knows to be finished.
#[derive(Debug, Default)]
pub(super) struct Progress(AtomicU64);

impl Progress {
    pub(super) fn has_finished(&self, epoch: u64) -> bool {
        self.0.load(Ordering::Acquire) >= epoch
    }

    pub(super) fn finish(&self, epoch: u64) {
        self.0.fetch_max(epoch, Ordering::AcqRel);
    }
}

/// The latest epoch of each other stream that a stream has waited for.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(Vec<(Arc<Progress>, u64)>);

impl Clock {
    pub(super) fn covers(&self, stream: &Arc<Progress>, epoch: u64) -> bool {
        self.0
            .iter()
            .any(|(other, seen)| Arc::ptr_eq(other, stream) && *seen >= epoch)
    }

    pub(super) fn merge(&mut self, mark: &Mark) {
        self.0
            .retain(|(stream, epoch)| !stream.has_finished(*epoch));
        for (stream, epoch) in mark
            .entries()
            .filter(|(stream, epoch)| !stream.has_finished(*epoch))
        {
            match self
                .0
                .iter_mut()
                .find(|(other, _)| Arc::ptr_eq(other, stream))
            {
                Some((_, seen)) => *seen = epoch.max(*seen),
                None => self.0.push((stream.clone(), epoch)),
            }
        }
    }
}

/// The end of an epoch, with all that its stream had waited for by then.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    pub(super) stream: Arc<Progress>,
    pub(super) epoch: u64,
    pub(super) behind: Clock,
}

impl Mark {
    fn entries(&self) -> impl Iterator<Item = (&Arc<Progress>, u64)> {
        self.behind
            .0
            .iter()
            .map(|(stream, epoch)| (stream, *epoch))
            .chain([(&self.stream, self.epoch)])
    }

    /// Notes that the device has got this far.
    pub(crate) fn reached(&self) {
        self.entries()
            .for_each(|(stream, epoch)| stream.finish(epoch));
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }
}
