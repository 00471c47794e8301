//! Graphs that are ready to launch.

use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use hip_sys::{hipGraphExec_t, hipGraphExecUpdateResult, hipStream_t};

use super::handle::Graph;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{call, lock};
use crate::order::{Backing, MemoryKind, Pending, Resource, Touch, clear_launch_list};
use crate::reentry;
use crate::stream::{Route, Stream};

impl Graph {
    /// Prepares the graph for launching.
    #[doc(alias = "hipGraphInstantiate", alias = "hipGraphInstantiateWithFlags")]
    #[doc(alias = "hipGraphDestroy", alias = "hipGraphExecDestroy")]
    pub fn instantiate(&self) -> Result<GraphExec> {
        let mut exec = null_mut();
        // SAFETY: the graph is alive and locked, and the new instance is ours.
        unsafe {
            self.with_launchable(|raw| call!(hipGraphInstantiateWithFlags(&mut exec, raw, 0)))?;
            Ok(GraphExec::from_raw(self, exec))
        }
    }
}

/// The graph whose parameters an instance has now.
type Source = Arc<Mutex<Graph>>;

struct Destroy {
    source: Source,
}

impl Backing for Destroy {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        let device = lock(&self.source).device();
        let idle = (pending.wait_on_host()).and_then(|()| clear_launch_list(device));
        // SAFETY: the instance is ours, and no launch of it is pending.
        let destroy = |()| unsafe { call!(hipGraphExecDestroy(raw.cast())) };
        if idle.and_then(destroy).is_err() {
            std::mem::forget(self);
        }
    }
}

/// A graph that is ready to launch. Dropping it waits for its launches.
pub struct GraphExec {
    resource: Arc<Resource>,
    source: Source,
    /// Why it cannot be launched: an update failed halfway, and so did starting afresh.
    broken: Option<Error>,
    /// An epoch in which another launch needs no wait and no record, or 0.
    repeatable_in: u64,
}

impl GraphExec {
    /// Takes over an instance of `graph` that was made elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` was instantiated from `graph`, and nothing else uses or destroys it.
    pub unsafe fn from_raw(graph: &Graph, raw: hipGraphExec_t) -> Self {
        let source = Arc::new(Mutex::new(graph.clone()));
        let backing = Box::new(Destroy {
            source: source.clone(),
        });
        // SAFETY: the caller vouches for the instance.
        let resource = unsafe {
            Resource::new(
                raw.cast(),
                Resource::EVERYTHING,
                graph.device(),
                MemoryKind::Device,
                backing,
            )
        };
        Self {
            resource,
            source,
            broken: None,
            repeatable_in: 0,
        }
    }

    /// The C handle, which an [`update`](Self::update) may replace.
    #[inline]
    pub fn as_raw(&self) -> hipGraphExec_t {
        self.resource.raw().cast()
    }

    /// Waits for the launches, and gives up the C handle for the caller to destroy. The buffers
    /// and modules that the work uses then stay for the life of the process.
    pub fn into_raw(self) -> hipGraphExec_t {
        // A failure is the device's, and its next call reports it.
        let _ = Touch::everything(&self.resource, true).wait_on_host();
        self.resource.disown();
        self.as_raw()
    }

    /// The device that the work runs on.
    #[inline]
    pub fn device(&self) -> Device {
        self.resource.device()
    }

    /// Enqueues the captured work, ordered against other work on its buffers as usual.
    ///
    /// # Errors
    /// [`ErrorKind::InUse`] while the host has a conflicting view of one of its pinned or managed
    /// buffers, and [`ErrorKind::Capture`] during a capture.
    #[doc(alias = "hipGraphLaunch")]
    #[inline]
    pub fn launch(&mut self, stream: &Stream) -> Result<()> {
        let timeline = &stream.timeline;
        if timeline.epoch() != self.repeatable_in || timeline.has_detour() {
            return self.submit(stream);
        }
        let _current = self.device().enter()?;
        let enqueued = self.enqueue(timeline.raw());
        if timeline.epoch() != self.repeatable_in {
            // Another thread ended the epoch meanwhile, so the launch may be in the next one.
            self.stamp_again(stream);
        }
        enqueued
    }

    #[inline(always)]
    fn enqueue(&self, stream: hipStream_t) -> Result<()> {
        // SAFETY: the instance is ours alone, and the graph keeps alive what it uses.
        unsafe { call!(hipGraphLaunch(self.as_raw(), stream)) }
    }

    fn touches<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = Touch<'a>> + Clone {
        (graph.touches()).chain([Touch::everything(&self.resource, true)])
    }

    #[cold]
    fn stamp_again(&self, stream: &Stream) {
        let graph = lock(&self.source);
        (self.touches(&graph)).for_each(|touch| _ = touch.stamp(&stream.timeline));
    }

    #[inline(never)]
    fn submit(&mut self, stream: &Stream) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)?;
        stream.forbid_capture("launching a graph")?;
        stream.device().require_same("graph", self.device())?;
        let (graph, epoch) = (lock(&self.source), stream.timeline.epoch());
        let on_host = (graph.touches()).filter(|touch| touch.resource.kind().is_host_visible());
        let claims = (on_host.map(Touch::claim_for_graph)).collect::<Result<Vec<_>>>()?;
        // The capture has checked that the device can reach all this memory.
        stream.submit(Route::Copy, self.touches(&graph), |raw| self.enqueue(raw))?;
        // If that epoch has ended meanwhile, no launch will find it.
        self.repeatable_in = if claims.is_empty() { epoch } else { 0 };
        Ok(())
    }

    /// Takes on the work of `graph`, which has as many kernels, copies and fills, each with as many
    /// dependencies. It waits for pending launches.
    ///
    /// With only other buffers and values, that is cheaper than instantiating. The instance is
    /// made anew where HIP cannot update it, or would mix the two graphs up: if the dependencies are
    /// others, if a copy gains or loses rows, and if another library has captured a copy.
    ///
    /// # Errors
    /// [`ErrorKind::GraphUpdate`] if the graph does not fit. The instance is then as it was.
    #[doc(alias = "hipGraphExecUpdate")]
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        if graph.device() != self.device() {
            let message = format!(
                "the new graph is for {}, but the instance for {}",
                graph.device(),
                self.device()
            );
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        reentry::forbid()?;
        let previous = lock(&self.source).clone();
        let mut fits = self.broken.is_none();
        if !previous.is_same(graph) {
            let (old, new) = (previous.outline()?, graph.outline()?);
            old.require_like(&new)?;
            fits &= old.can_become(&new);
        }
        // HIP rewrites the kernels' arguments in place.
        Touch::everything(&self.resource, true).wait_on_host()?;
        // SAFETY: the instance is idle, and its nodes are of the classes of the graph's.
        if fits && unsafe { self.update_in_place(graph) }.is_ok() {
            return Ok(());
        }
        let error = match graph.instantiate() {
            Ok(fresh) => {
                *self = fresh;
                return Ok(());
            }
            Err(error) => error,
        };
        if fits {
            // HIP updates node by node and stops at the first misfit, which has left a mixture.
            match previous.instantiate() {
                Ok(fresh) => *self = fresh,
                Err(lost) => {
                    self.broken = Some(lost.context("the instance was lost in a failed update"))
                }
            }
        }
        Err(error)
    }

    /// # Safety
    /// No launch is pending, and HIP will pair each node with one of its own class.
    unsafe fn update_in_place(&mut self, graph: &Graph) -> Result<()> {
        self.repeatable_in = 0;
        let (exec, mut node) = (self.as_raw(), null_mut());
        let mut outcome = hipGraphExecUpdateResult::hipGraphExecUpdateSuccess;
        // SAFETY: the graph is locked, the pointers are to locals, and the caller vouches for the rest.
        graph.with_launchable(|raw| unsafe {
            call!(hipGraphExecUpdate(exec, raw, &mut node, &mut outcome))
        })?;
        let _previous = std::mem::replace(&mut *lock(&self.source), graph.clone());
        Ok(())
    }
}

impl fmt::Debug for GraphExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphExec")
            .field("device", &self.device().id())
            .field("raw", &self.as_raw())
            .finish()
    }
}
