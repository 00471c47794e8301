//! The kinds of call, and the lengths that each needs.

use binding::{bail, ensure};
use rccl_sys::ncclRedOp_t;

use crate::error::Result;

/// How the ranks' values are combined.
#[doc(alias = "ncclRedOp_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum. Integers wrap.
    Sum = ncclRedOp_t::ncclSum.0 as isize,
    /// Their product. Integers wrap.
    Product = ncclRedOp_t::ncclProd.0 as isize,
    /// The greatest.
    Max = ncclRedOp_t::ncclMax.0 as isize,
    /// The least.
    Min = ncclRedOp_t::ncclMin.0 as isize,
    /// Their sum, divided by the number of ranks.
    Average = ncclRedOp_t::ncclAvg.0 as isize,
}

impl Reduction {
    /// The C enumerator.
    pub const fn as_raw(self) -> ncclRedOp_t {
        ncclRedOp_t(self as _)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    AllReduce(Reduction),
    Reduce { by: Reduction, root: usize },
    Broadcast { root: usize },
    AllGather,
    ReduceScatter(Reduction),
    AllToAll,
    Send { to: usize },
    Receive { from: usize },
}

impl Kind {
    /// The one other rank of a send or a receive.
    pub(crate) fn peer(self) -> Option<usize> {
        match self {
            Self::Send { to: peer } | Self::Receive { from: peer } => Some(peer),
            _ => None,
        }
    }

    /// Checks the lengths of the source and the target, or of the only slice, and gives one share's.
    pub(crate) fn count(self, rank: usize, size: usize, lens: [Option<usize>; 2]) -> Result<usize> {
        let named = match self {
            Self::Reduce { root, .. } | Self::Broadcast { root } => root,
            _ => self.peer().unwrap_or(rank),
        };
        require_rank(named, size)?;
        let [read, written] = match self {
            Self::AllGather => [1, size],
            Self::ReduceScatter(_) => [size, 1],
            Self::AllToAll => [size, size],
            _ => [1, 1],
        };
        let (len, shares, target) = match (self, lens) {
            (Self::Reduce { .. }, [Some(source), _]) if rank != named => (source, 1, None),
            (Self::Broadcast { .. }, [_, Some(target)]) if rank != named => (target, 1, None),
            (_, [Some(source), target]) => (source, read, target),
            (_, [None, data]) => (data.unwrap_or(0), read.max(written), None),
        };
        let (count, needed) = (len / shares, (len / shares).saturating_mul(written));
        if !len.is_multiple_of(shares) {
            bail!(LengthMismatch, "{size} ranks cannot share {len} elements");
        }
        if let Some(has) = target.filter(|&has| has != needed) {
            bail!(
                LengthMismatch,
                "the target has {has} elements, not {needed}"
            );
        }
        Ok(count)
    }
}

pub(crate) fn require_rank(rank: usize, size: usize) -> Result<()> {
    ensure!(
        rank < size,
        InvalidValue,
        "there is no rank {rank} of {size}"
    );
    Ok(())
}
