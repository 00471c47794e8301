//! A capture under way.
//!
//! The user's streams never enter HIP's capture mode. The capturing thread's work goes to one
//! private stream instead, and each user stream is a branch: a set of graph nodes that its next
//! work depends on. So other threads, earlier events and the waits that we insert are undisturbed,
//! and a failed capture, which leaves HIP's stream unusable, costs only the private one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::{null, null_mut};
use std::rc::{Rc, Weak};
use std::sync::{Arc, atomic::Ordering::Relaxed};

use hip_sys::{hipGraph_t, hipGraphNode, hipStreamCaptureMode, hipStreamCaptureStatus};

use super::resource::Resource;
use super::timeline::{Kept, Timeline};
use super::touch::{Held, Touch};
use super::turns::{Kind, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call};

thread_local! {
    static RECORDINGS: RefCell<Vec<Weak<Recording>>> = const { RefCell::new(Vec::new()) };
}

/// A point in a capture.
#[derive(Clone, Debug)]
pub(crate) struct Position {
    recording: u64,
    nodes: Vec<Handle<hipGraphNode>>,
    /// How many operations of each branch come before this point.
    steps: Vec<usize>,
}

impl Position {
    fn steps_of(&self, branch: usize) -> usize {
        self.steps.get(branch).copied().unwrap_or(0)
    }

    fn merge(&mut self, other: &Self) {
        self.nodes.extend(&other.nodes);
        self.nodes.sort_unstable_by_key(|node| node.0);
        self.nodes.dedup_by_key(|node| node.0);
        let branches = self.steps.len().max(other.steps.len());
        self.steps = (0..branches)
            .map(|branch| self.steps_of(branch).max(other.steps_of(branch)))
            .collect();
    }
}

struct Branch {
    timeline: Arc<Timeline>,
    /// For the active branch, HIP has the nodes and these are stale.
    position: Position,
}

struct Operation {
    branch: usize,
    touched: Vec<Held>,
    end: Position,
}

/// The call that made a copy's node. HIP gives both one node type, but not one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyForm {
    Plain,
    Rows,
}

#[derive(Default)]
struct State {
    branches: Vec<Branch>,
    active: usize,
    /// Operations since the first event. Earlier ones come before every branch.
    operations: Option<Vec<Operation>>,
    touched: Vec<Held>,
    kept: Vec<Kept>,
    copies: HashMap<usize, CopyForm>,
    /// The buffers that fills are copied from, by the bytes that they repeat.
    seeds: HashMap<Vec<u8>, Arc<Resource>>,
    failure: Option<Error>,
    ended: bool,
}

/// A finished capture: the graph, and all that it refers to.
pub(crate) struct Captured {
    pub(crate) graph: hipGraph_t,
    pub(crate) touched: Vec<Held>,
    pub(crate) kept: Vec<Kept>,
    /// Our own copies, by the addresses of their nodes.
    pub(crate) copies: HashMap<usize, CopyForm>,
}

pub(crate) struct Recording {
    private: Arc<Timeline>,
    state: RefCell<State>,
    _turn: Turn,
}

fn refused(message: &str) -> Error {
    Error::new(ErrorKind::Capture, message)
}

impl Recording {
    pub(crate) fn begin(origin: &Arc<Timeline>) -> Result<Rc<Self>> {
        if origin.raw().is_null() {
            return Err(refused(
                "the null stream cannot be captured; create one with `Stream::new`",
            ));
        }
        if Self::of(origin).is_some() {
            return Err(refused("the stream is already being captured"));
        }
        let _current = origin.device().enter()?;
        let turn = Turn::take(Kind::Capture, "a capture")?;
        let private = Timeline::private(origin.device())?;
        // Relaxed, so that allocating or dropping a buffer, on any thread, does not break it.
        let mode = hipStreamCaptureMode::hipStreamCaptureModeRelaxed;
        // SAFETY: the stream is alive, and only this thread knows it.
        unsafe { call!(hipStreamBeginCapture(private.raw(), mode)) }?;
        let start = Position {
            recording: private.id(),
            nodes: Vec::new(),
            steps: Vec::new(),
        };
        let recording = Rc::new(Self {
            private,
            state: RefCell::default(),
            _turn: turn,
        });
        RECORDINGS
            .try_with(|all| {
                let mut all = all.borrow_mut();
                all.retain(|other| other.strong_count() > 0);
                all.push(Rc::downgrade(&recording));
            })
            .map_err(|_| refused("a capture cannot begin while its thread exits"))?;
        recording.add_branch(origin, start);
        Ok(recording)
    }

    fn find(wanted: impl Fn(&Self) -> bool) -> Option<Rc<Self>> {
        let search = |all: &RefCell<Vec<Weak<Self>>>| {
            all.borrow()
                .iter()
                .filter_map(Weak::upgrade)
                .find(|one| wanted(one))
        };
        RECORDINGS.try_with(search).ok().flatten()
    }

    /// The capture that this thread's work on `timeline` goes to, and its branch there.
    #[inline]
    pub(crate) fn of(timeline: &Arc<Timeline>) -> Option<(Rc<Self>, usize)> {
        if !timeline.has_detour() {
            return None;
        }
        let recording = Self::find(|recording| recording.branch_of(timeline).is_some())?;
        let branch = recording.branch_of(timeline)?;
        Some((recording, branch))
    }

    fn branch_of(&self, timeline: &Arc<Timeline>) -> Option<usize> {
        self.state
            .borrow()
            .branches
            .iter()
            .position(|branch| Arc::ptr_eq(&branch.timeline, timeline))
    }

    fn add_branch(&self, timeline: &Arc<Timeline>, position: Position) {
        timeline.add_detour();
        self.state.borrow_mut().branches.push(Branch {
            timeline: timeline.clone(),
            position,
        });
    }

    pub(crate) fn private(&self) -> &Timeline {
        &self.private
    }

    /// A number above 0 that no other capture ever has.
    pub(crate) fn id(&self) -> u64 {
        self.private.id()
    }

    /// Notes what kind of copy has just been captured.
    pub(crate) fn note_copy(&self, form: CopyForm) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        if let [node] = self.position(state, state.active)?.nodes[..] {
            state.copies.insert(node.0.addr(), form);
        }
        Ok(())
    }

    /// The capture's buffer of at least `bytes` that repeats `pattern`, made if there is none.
    pub(crate) fn seed(
        &self,
        pattern: &[u8],
        bytes: usize,
        make: impl FnOnce() -> Result<Arc<Resource>>,
    ) -> Result<Arc<Resource>> {
        let known = self.state.borrow().seeds.get(pattern).cloned();
        if let Some(seed) = known.filter(|seed| seed.span().len() >= bytes) {
            return Ok(seed);
        }
        let seed = make()?;
        (self.state.borrow_mut().seeds).insert(pattern.to_vec(), seed.clone());
        Ok(seed)
    }

    /// Makes the capture end in `error`, since work that the user meant to be in it is not.
    pub(crate) fn fail(&self, error: &Error) {
        self.state
            .borrow_mut()
            .failure
            .get_or_insert_with(|| error.clone());
    }

    fn position(&self, state: &mut State, branch: usize) -> Result<Position> {
        if branch == state.active {
            let mut status = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
            let (mut id, mut graph, mut nodes, mut count) = (0, null_mut(), null(), 0);
            let raw = self.private.raw();
            // SAFETY: the pointers are to locals.
            unsafe {
                call!(hipStreamGetCaptureInfo_v2(
                    raw,
                    &mut status,
                    &mut id,
                    &mut graph,
                    &mut nodes,
                    &mut count
                ))
            }?;
            if status != hipStreamCaptureStatus::hipStreamCaptureStatusActive {
                return Err(refused(
                    "a call that captures do not allow has invalidated this one",
                ));
            }
            // SAFETY: HIP's array has `count` nodes, and lives until the stream's next operation.
            state.branches[branch].position.nodes = (0..count)
                .map(|i| Handle(unsafe { *nodes.add(i) }))
                .collect();
        }
        Ok(state.branches[branch].position.clone())
    }

    /// Makes `branch` the one that HIP adds work to, and puts it behind `others`.
    fn activate(&self, state: &mut State, branch: usize, others: &[Position]) -> Result<()> {
        if branch == state.active && others.is_empty() {
            return Ok(());
        }
        self.position(state, state.active)?;
        let position = &mut state.branches[branch].position;
        others.iter().for_each(|other| position.merge(other));
        let mut nodes: Vec<_> = position.nodes.iter().map(|node| node.0).collect();
        let array = if nodes.is_empty() {
            null_mut()
        } else {
            nodes.as_mut_ptr()
        };
        let replace =
            hip_sys::hipStreamUpdateCaptureDependenciesFlags::hipStreamSetCaptureDependencies.0
                as _;
        // SAFETY: the nodes are distinct, and belong to the graph that the stream is capturing.
        unsafe {
            call!(hipStreamUpdateCaptureDependencies(
                self.private.raw(),
                array,
                nodes.len(),
                replace
            ))
        }?;
        state.active = branch;
        Ok(())
    }

    /// Before work is enqueued: holds what it touches, and puts it behind conflicting work on other
    /// branches. Returns the branch to go back to.
    pub(crate) fn prepare<'a>(
        &self,
        branch: usize,
        touches: impl Iterator<Item = Touch<'a>> + Clone,
    ) -> Result<usize> {
        let state = &mut *self.state.borrow_mut();
        state.touched.extend(touches.clone().map(Held::new));
        for Touch { resource, .. } in touches.clone() {
            if resource.private_to.load(Relaxed) != self.id() {
                resource.private_to.store(0, Relaxed);
            }
        }
        let seen = &state.branches[branch].position;
        let conflicting: Vec<_> = (state.operations.iter().flatten())
            .filter(|earlier| earlier.end.steps_of(earlier.branch) > seen.steps_of(earlier.branch))
            .filter(|earlier| {
                touches
                    .clone()
                    .any(|touch| earlier.touched.iter().any(|held| held.conflicts(touch)))
            })
            .map(|earlier| earlier.end.clone())
            .collect();
        let previous = state.active;
        self.activate(state, branch, &conflicting)?;
        Ok(previous)
    }

    /// After work is enqueued: puts it on record.
    pub(crate) fn stamp<'a>(
        &self,
        branch: usize,
        previous: usize,
        touches: impl Iterator<Item = Touch<'a>>,
        kept: Vec<Kept>,
    ) {
        let state = &mut *self.state.borrow_mut();
        state.kept.extend(kept);
        if state.operations.is_none() {
            return;
        }
        let steps = &mut state.branches[branch].position.steps;
        steps.resize(steps.len().max(branch + 1), 0);
        steps[branch] += 1;
        let logged = self.position(state, branch).and_then(|end| {
            let operation = Operation {
                branch,
                touched: touches.map(Held::new).collect(),
                end,
            };
            state.operations.get_or_insert_default().push(operation);
            self.activate(state, previous, &[])
        });
        state.failure = state.failure.take().or(logged.err());
    }

    /// Where an event recorded on `branch` now stands.
    pub(crate) fn record(&self, branch: usize) -> Result<Position> {
        let state = &mut *self.state.borrow_mut();
        state.operations.get_or_insert_default();
        self.position(state, branch)
    }

    /// Puts `timeline` behind `position`, drawing it into that capture if it is not yet part of it.
    pub(crate) fn wait(timeline: &Arc<Timeline>, position: &Position) -> Result<()> {
        let recording =
            Self::find(|recording| recording.id() == position.recording).ok_or_else(|| {
                refused(
                    "the event was recorded in a capture that has ended or is on another thread",
                )
            })?;
        match Self::of(timeline) {
            Some((own, branch)) if Rc::ptr_eq(&own, &recording) => {
                let state = &mut *recording.state.borrow_mut();
                let previous = state.active;
                recording.activate(state, branch, std::slice::from_ref(position))?;
                recording.activate(state, previous, &[])
            }
            Some(_) => Err(refused(
                "the stream and the event are in different captures",
            )),
            None if timeline.raw().is_null() => {
                Err(refused("the null stream cannot join a capture"))
            }
            None => {
                timeline
                    .device()
                    .require_same("capture", recording.private.device())?;
                recording.add_branch(timeline, position.clone());
                Ok(())
            }
        }
    }

    pub(crate) fn finish(self: Rc<Self>) -> Result<Captured> {
        let recording = Rc::into_inner(self)
            .ok_or_else(|| refused("a capture cannot end inside `Stream::enqueue`"))?;
        let state = &mut *recording.state.borrow_mut();
        if let Some(failure) = state.failure.take() {
            return Err(failure
                .context("the capture failed")
                .with_kind(ErrorKind::Capture));
        }
        let origin = &state.branches[0].position;
        if state
            .branches
            .iter()
            .enumerate()
            .any(|(i, branch)| branch.position.steps_of(i) > origin.steps_of(i))
        {
            return Err(refused(
                "a stream that joined the capture has work that the first stream never waited for; record an event on it and wait for that",
            ));
        }
        let graph = recording.end(state)?;
        Held::deduplicate(&mut state.touched);
        Ok(Captured {
            graph,
            touched: std::mem::take(&mut state.touched),
            kept: std::mem::take(&mut state.kept),
            copies: std::mem::take(&mut state.copies),
        })
    }

    fn end(&self, state: &mut State) -> Result<hipGraph_t> {
        // Never twice, even after a failure: that crashes ROCm 7.2.
        state.ended = true;
        let _current = self.private.device().enter()?;
        // HIP keeps capturing, and leaks the graph, if a branch is left loose.
        let loose: Vec<_> = state
            .branches
            .iter()
            .skip(1)
            .map(|branch| branch.position.clone())
            .collect();
        let joined = self.activate(state, 0, &loose);
        let mut graph = null_mut();
        // SAFETY: this thread began the capture, and the pointer is to a local.
        let ended = unsafe { call!(hipStreamEndCapture(self.private.raw(), &mut graph)) };
        ended.map_err(|error| joined.err().unwrap_or(error))?;
        Ok(graph)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let mut state = self.state.take();
        state
            .branches
            .iter()
            .for_each(|branch| branch.timeline.remove_detour());
        if !state.ended
            && let Ok(graph) = self.end(&mut state)
        {
            // SAFETY: the graph is ours, and was never instantiated.
            let _ = unsafe { call!(hipGraphDestroy(graph)) };
        }
    }
}
