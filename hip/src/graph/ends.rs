//! Gives a graph one first node and one last node while HIP 7 reads it.
//!
//! HIP 7.2 spreads branches over streams of its own. A branch that depends on nothing then starts
//! without waiting for the work before the launch, and where branches that nothing depends on share
//! a stream, the work after the launch waits for only one of them.

use std::collections::HashSet;
use std::ptr::{null, null_mut};

use hip_sys::{hipGraph_t, hipGraphNode_t};

use super::outline::Links;
use crate::device::version;
use crate::error::Result;
use crate::ffi::call;

/// Runs `action` with empty nodes around the graph's own, and takes those out again.
///
/// # Safety
/// `graph` is alive, and no other thread uses it.
pub(super) unsafe fn with_single_ends(
    graph: hipGraph_t,
    action: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if version()?.major() != 7 {
        return action();
    }
    let mut added = Vec::new();
    // SAFETY: the caller vouches for the graph, and each added node is destroyed once.
    unsafe {
        let outcome = add_ends(graph, &mut added).and_then(|()| action());
        let removed = (added.into_iter()).try_for_each(|node| call!(hipGraphDestroyNode(node)));
        outcome.and(removed)
    }
}

/// # Safety
/// As for [`with_single_ends`].
unsafe fn add_ends(graph: hipGraph_t, added: &mut Vec<hipGraphNode_t>) -> Result<()> {
    // SAFETY: the caller vouches for the graph.
    let Links { nodes, from, to } = unsafe { Links::of(graph) }?;
    let [first, last] = [to, from].map(|linked| {
        let linked = HashSet::<_>::from_iter(linked);
        Vec::from_iter(nodes.iter().copied().filter(|node| !linked.contains(node)))
    });
    let mut node = null_mut();
    // SAFETY: the nodes are the graph's, and each count is its array's length.
    unsafe {
        if first.len() > 1 {
            call!(hipGraphAddEmptyNode(&mut node, graph, null(), 0))?;
            added.push(node);
            let starts = vec![node; first.len()];
            call!(hipGraphAddDependencies(
                graph,
                starts.as_ptr(),
                first.as_ptr(),
                first.len()
            ))?;
        }
        if last.len() > 1 {
            call!(hipGraphAddEmptyNode(
                &mut node,
                graph,
                last.as_ptr(),
                last.len()
            ))?;
            added.push(node);
        }
    }
    Ok(())
}
