//! Captured work.

use std::collections::HashMap;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use hip_sys::{hipGraph_t, ihipGraph};

use super::ends::with_single_ends;
use super::outline::Outline;
use crate::device::Device;
use crate::error::Result;
use crate::ffi::{Handle, call, lock};
use crate::order::{Captured, CopyForm, Held, Kept, Touch};
use crate::reentry;

/// Captured work. It keeps the buffers and modules that the work uses alive. Clones are the same
/// graph.
#[derive(Clone)]
pub struct Graph(Arc<Contents>);

struct Contents {
    /// HIP's graphs are not safe to use from two threads, even to read.
    raw: Mutex<Handle<ihipGraph>>,
    device: Device,
    touched: Vec<Held>,
    kept: Mutex<Vec<Kept>>,
    copies: HashMap<usize, CopyForm>,
}

impl Drop for Contents {
    fn drop(&mut self) {
        let raw = *lock(&self.raw);
        let held = (
            std::mem::take(&mut self.touched),
            std::mem::take(&mut *lock(&self.kept)),
        );
        reentry::release(move || {
            // SAFETY: the graph is ours, and its instances, which each hold it, are gone.
            let _ = unsafe { call!(hipGraphDestroy({ raw }.0)) };
            drop(held);
        });
    }
}

impl Graph {
    pub(super) fn new(device: Device, captured: Captured) -> Self {
        Self(Arc::new(Contents {
            raw: Mutex::new(Handle(captured.graph)),
            device,
            touched: captured.touched,
            kept: Mutex::new(captured.kept),
            copies: captured.copies,
        }))
    }

    /// Takes over a graph that was built elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// Nothing else uses or destroys `raw`. It can be launched on `device` at any time while this
    /// value or an instance of it lives: we neither order nor keep alive the memory that it uses.
    pub unsafe fn from_raw(device: Device, raw: hipGraph_t) -> Self {
        let captured = Captured {
            graph: raw,
            touched: Vec::new(),
            kept: Vec::new(),
            copies: HashMap::new(),
        };
        Self::new(device, captured)
    }

    /// The C handle. HIP does not let two threads use it at once.
    pub fn as_raw(&self) -> hipGraph_t {
        lock(&self.0.raw).0
    }

    /// Gives up the C handle, for the caller to destroy. The buffers and modules that the work
    /// uses then stay for the life of the process.
    pub fn into_raw(self) -> hipGraph_t {
        ManuallyDrop::new(self).as_raw()
    }

    /// The device that the work runs on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    pub(super) fn touches(&self) -> impl Iterator<Item = Touch<'_>> + Clone {
        self.0.touched.iter().map(Held::touch)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn outline(&self) -> Result<Outline> {
        // SAFETY: the graph is alive and locked.
        self.with_raw(|raw| unsafe { Outline::of(raw, &self.0.copies) })
    }

    /// For the calls that make an instance from the graph.
    pub(super) fn with_launchable(
        &self,
        action: impl FnOnce(hipGraph_t) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the graph is alive and locked.
        self.with_raw(|raw| unsafe { with_single_ends(raw, || action(raw)) })
    }

    fn with_raw<R>(&self, action: impl FnOnce(hipGraph_t) -> Result<R>) -> Result<R> {
        let _current = self.device().enter()?;
        action(lock(&self.0.raw).0)
    }

    /// The number of nodes: one for each kernel, and one or more for each copy and fill.
    #[doc(alias = "hipGraphGetNodes")]
    pub fn node_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the graph is alive and locked, and with no array HIP only counts.
        self.with_raw(|raw| unsafe { call!(hipGraphGetNodes(raw, null_mut(), &mut count)) })?;
        Ok(count)
    }

    /// The number of dependencies between nodes.
    #[doc(alias = "hipGraphGetEdges")]
    pub fn edge_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the graph is alive and locked, and with no arrays HIP only counts.
        self.with_raw(|raw| unsafe {
            call!(hipGraphGetEdges(raw, null_mut(), null_mut(), &mut count))
        })?;
        Ok(count)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("device", &self.device().id())
            .field("raw", &self.as_raw())
            .finish()
    }
}
