//! Puts nodes in an order in which each follows those that feed it.

use std::collections::{BTreeSet, HashMap};

use crate::fault::{Result, ensure};

/// Orders the nodes `0..feeds.len()`, where `feeds[n]` lists the nodes that feed node `n`.
/// Nodes that are already in order stay so.
pub(crate) fn sorted(feeds: &[Vec<usize>]) -> Result<Vec<usize>> {
    let mut waiting: Vec<usize> = feeds.iter().map(Vec::len).collect();
    let mut readers: HashMap<usize, Vec<usize>> = HashMap::new();
    for (reader, feeders) in feeds.iter().enumerate() {
        for &feeder in feeders {
            readers.entry(feeder).or_default().push(reader);
        }
    }
    let mut ready: BTreeSet<usize> = (0..feeds.len())
        .filter(|&node| waiting[node] == 0)
        .collect();
    let mut order = Vec::with_capacity(feeds.len());
    while let Some(node) = ready.pop_first() {
        order.push(node);
        for reader in readers.remove(&node).unwrap_or_default() {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.insert(reader);
            }
        }
    }
    ensure!(
        order.len() == feeds.len(),
        "its nodes feed each other in a cycle"
    );
    Ok(order)
}
