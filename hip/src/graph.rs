//! Graphs: work that is captured once and launched many times.

use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use hip_sys::{hipGraph_t, hipGraphExec_t, hipGraphExecUpdateResult, ihipGraph};

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call, lock};
use crate::order::{
    Backing, Captured, Held, Kept, MemoryKind, Pending, Recording, Resource, Touch,
};
use crate::reentry;
use crate::stream::{Route, Stream};

/// A capture under way, from [`Stream::begin_capture`]. Dropping it ends the capture and discards
/// the work.
#[must_use = "the capture ends as soon as this is dropped"]
pub struct Capture {
    recording: Rc<Recording>,
    stream: Stream,
}

impl Stream {
    /// From now on, this thread's work on the stream is recorded instead of run.
    ///
    /// Other threads can go on using the stream, and buffers can be allocated and dropped. Calls
    /// that would block on the stream are refused, and the capture goes on. Another stream joins by
    /// [waiting](Self::wait) for an event that was recorded in the capture; this one must wait for
    /// its work before the end.
    #[doc(alias = "hipStreamBeginCapture")]
    pub fn begin_capture(&self) -> Result<Capture> {
        Ok(Capture {
            recording: Recording::begin(&self.timeline)?,
            stream: self.clone(),
        })
    }

    /// Captures what `work` enqueues. An error or a panic ends the capture.
    ///
    /// ```
    /// let stream = hip::Stream::new(hip::Device::new(0)?)?;
    /// let mut buffer = stream.zeros::<u32>(2)?;
    ///
    /// let graph = stream.capture(|| stream.fill(&mut buffer, 7))?;
    /// assert_eq!(stream.download(&buffer)?, [0, 0]);
    ///
    /// graph.instantiate()?.launch(&stream)?;
    /// assert_eq!(stream.download(&buffer)?, [7, 7]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// For work with another error type, use [`begin_capture`](Self::begin_capture).
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let capture = self.begin_capture()?;
        work()?;
        capture.finish()
    }
}

impl Capture {
    /// Ends the capture.
    #[doc(alias = "hipStreamEndCapture")]
    pub fn finish(self) -> Result<Graph> {
        let Captured {
            graph,
            touched,
            kept,
        } = self.recording.finish()?;
        Ok(Graph::new(self.stream.device(), graph, touched, kept))
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture")
            .field("stream", &self.stream)
            .finish_non_exhaustive()
    }
}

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
    fn new(device: Device, raw: hipGraph_t, touched: Vec<Held>, kept: Vec<Kept>) -> Self {
        Self(Arc::new(Contents {
            raw: Mutex::new(Handle(raw)),
            device,
            touched,
            kept: Mutex::new(kept),
        }))
    }

    /// Takes over a graph that was built elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// Nothing else uses or destroys `raw`. It can be launched on `device` at any time while this
    /// value or an instance of it lives: we neither order nor keep alive the memory that it uses.
    pub unsafe fn from_raw(device: Device, raw: hipGraph_t) -> Self {
        Self::new(device, raw, Vec::new(), Vec::new())
    }

    /// The C handle. HIP does not let two threads use it at once.
    pub fn as_raw(&self) -> hipGraph_t {
        lock(&self.0.raw).0
    }

    /// The device that the work runs on.
    pub fn device(&self) -> Device {
        self.0.device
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

    /// Prepares the graph for launching.
    #[doc(alias = "hipGraphInstantiate", alias = "hipGraphInstantiateWithFlags")]
    #[doc(alias = "hipGraphDestroy", alias = "hipGraphExecDestroy")]
    pub fn instantiate(&self) -> Result<GraphExec> {
        let mut exec = null_mut();
        // SAFETY: the graph is alive and locked, and the new instance is ours.
        unsafe {
            self.with_raw(|raw| call!(hipGraphInstantiateWithFlags(&mut exec, raw, 0)))?;
            Ok(GraphExec::from_raw(self, exec))
        }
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

/// The graph whose parameters an instance has now.
type Source = Arc<Mutex<Graph>>;

struct Destroy {
    _source: Source,
}

impl Backing for Destroy {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        // SAFETY: the instance is ours, and no launch of it is pending.
        let destroy = |()| unsafe { call!(hipGraphExecDestroy(raw.cast())) };
        if pending.wait_on_host().and_then(destroy).is_err() {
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
}

impl GraphExec {
    /// Takes over an instance of `graph` that was made elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` was instantiated from `graph`, and nothing else uses or destroys it.
    pub unsafe fn from_raw(graph: &Graph, raw: hipGraphExec_t) -> Self {
        let source = Arc::new(Mutex::new(graph.clone()));
        let backing = Box::new(Destroy {
            _source: source.clone(),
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
        }
    }

    /// The C handle, which a failed [`update`](Self::update) replaces.
    pub fn as_raw(&self) -> hipGraphExec_t {
        self.resource.raw().cast()
    }

    /// The device that the work runs on.
    pub fn device(&self) -> Device {
        self.resource.device()
    }

    /// Enqueues the captured work, ordered against other work on its buffers as usual.
    ///
    /// It fails with [`ErrorKind::InUse`] while the host has a conflicting
    /// view of one of its pinned or managed buffers.
    #[doc(alias = "hipGraphLaunch")]
    pub fn launch(&mut self, stream: &Stream) -> Result<()> {
        self.broken.clone().map_or(Ok(()), Err)?;
        stream.forbid_capture("launching a graph")?;
        stream.device().require_same("graph", self.device())?;
        let graph = lock(&self.source);
        let touches = graph.0.touched.iter().map(Held::touch);
        let on_host = touches
            .clone()
            .filter(|touch| touch.resource.kind().is_host_visible());
        let _claims = on_host
            .map(Touch::claim_for_graph)
            .collect::<Result<Vec<_>>>()?;
        // The capture has checked that the device can reach all this memory.
        let touches = touches.chain([Touch::everything(&self.resource, true)]);
        // SAFETY: the instance is ours alone, and the graph keeps alive what it uses.
        stream.submit(Route::Copy, touches, |raw| unsafe {
            call!(hipGraphLaunch(self.as_raw(), raw))
        })
    }

    /// Takes on the buffers and values of `graph`, which must be the same work otherwise. That is
    /// cheaper than instantiating it. It waits for pending launches, and after an error the
    /// instance is as it was.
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
        // HIP rewrites the kernels' arguments in place.
        Touch::everything(&self.resource, true).wait_on_host()?;
        let (mut node, mut outcome) = (
            null_mut(),
            hipGraphExecUpdateResult::hipGraphExecUpdateSuccess,
        );
        // SAFETY: the instance is idle, the graph is locked, and the pointers are to locals.
        let updated = graph.with_raw(|raw| unsafe {
            call!(hipGraphExecUpdate(
                self.as_raw(),
                raw,
                &mut node,
                &mut outcome
            ))
        });
        let Err(error) = updated else {
            let _previous = std::mem::replace(&mut *lock(&self.source), graph.clone());
            self.broken = None;
            return Ok(());
        };
        // HIP updates node by node and stops at the first misfit, which leaves a mixture.
        let previous = lock(&self.source).clone();
        match previous.instantiate() {
            Ok(fresh) => *self = fresh,
            Err(error) => {
                self.broken = Some(error.context("the instance was lost in a failed update"))
            }
        }
        Err(error.context(match outcome {
            hipGraphExecUpdateResult::hipGraphExecUpdateErrorTopologyChanged => {
                "the new graph has other nodes or dependencies; instantiate it instead"
            }
            hipGraphExecUpdateResult::hipGraphExecUpdateErrorNodeTypeChanged => {
                "a node of the new graph is of another kind; instantiate it instead"
            }
            _ => "the new graph differs in a way that HIP cannot update; instantiate it instead",
        }))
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
