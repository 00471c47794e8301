//! The order in which the kernel visits a tensor.
//!
//! It goes through memory from the smallest stride to the largest, whatever the order of the
//! dimensions, so that a channels-last or transposed tensor is read with wide loads too.

use bytemuck::{Pod, Zeroable};

use super::source::{BLOCK, MAX_RANK, UNROLL, VECTOR_BYTES};
use crate::tensor::TensorDescriptor;

const _: () = assert!(TensorDescriptor::MAX_RANK <= MAX_RANK);

/// The packed scan starts its vectors on a cache line, so that no wave's load straddles one more.
const LINE_BYTES: usize = 128;

/// The kernel's `GROUP`: the threads that read neighbouring vectors of a run.
const GROUP: u64 = 32;

/// Which kernel scans a tensor, and with what arguments.
pub(super) struct Plan {
    pub(super) walk: Walk,
    /// Present if the walk is a single run, which has a faster kernel.
    pub(super) packed: Option<Packed>,
}

/// A run as `head` single elements, then `vectors` vectors, then the rest singly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Packed {
    pub(super) head: u64,
    pub(super) vectors: u64,
}

impl Plan {
    /// The plan for a tensor that starts at `address`.
    pub(super) fn new(tensor: &TensorDescriptor, address: usize) -> Self {
        let (count, element_size) = (tensor.len(), tensor.data_type().size());
        let lanes = VECTOR_BYTES / element_size;
        let walk = Walk::new(tensor, lanes as u64);
        let packed = (walk.run_rank == walk.rank).then(|| {
            // One element for each thread is the quickest way through a tiny tensor.
            let head = if count <= BLOCK {
                count
            } else {
                address.wrapping_neg() % LINE_BYTES / element_size
            };
            Packed {
                head: head as u64,
                vectors: ((count - head) / lanes) as u64,
            }
        });
        Self { walk, packed }
    }

    /// How many blocks would have something to do.
    pub(super) fn useful_blocks(&self) -> u64 {
        match self.packed {
            Some(Packed { vectors, .. }) => vectors.div_ceil((BLOCK * UNROLL) as u64).max(1),
            None => self.walk.shares.div_ceil(BLOCK as u64),
        }
    }
}

/// A number that the kernel divides by with a multiplication, since GPUs have no 64-bit division.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Divisor {
    value: u64,
    reciprocal: u64,
}

impl Divisor {
    fn new(value: u64) -> Self {
        Self {
            value,
            reciprocal: u64::MAX / value,
        }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Axis {
    length: Divisor,
    /// What one step adds to the offset in memory.
    stride: u64,
    /// What one step adds to the row-major index.
    weight: u64,
}

/// Any layout, as runs of consecutive elements. A run may be a single element.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Walk {
    /// The work items: `shares_per_run` for each run.
    shares: u64,
    run_length: u64,
    /// Enough that none has more than `UNROLL` vectors. Above `GROUP` it is a multiple of that.
    shares_per_run: Divisor,
    /// The first `run_rank` axes make up a run, and the others lead from run to run.
    run_rank: u32,
    rank: u32,
    axes: [Axis; MAX_RANK],
}

// SAFETY: it is made of integers only.
unsafe impl Zeroable for Walk {}
// SAFETY: it is made of `u64`s and one pair of `u32`s in C's layout, so there is no padding.
unsafe impl Pod for Walk {}

impl Walk {
    fn new(tensor: &TensorDescriptor, lanes: u64) -> Self {
        if tensor.is_empty() {
            return Self::zeroed();
        }
        let (axes, rank) = axes_in_memory_order(tensor.lengths(), tensor.strides());
        let (mut run_rank, mut run_length) = (0, 1);
        while run_rank < rank && axes[run_rank].stride == run_length {
            run_length *= axes[run_rank].length.value;
            run_rank += 1;
        }
        let runs: u64 = axes[run_rank..rank]
            .iter()
            .map(|axis| axis.length.value)
            .product();
        let shares_per_run = match (run_length / lanes).div_ceil(UNROLL as u64) {
            few @ ..GROUP => few.max(1),
            many => many.next_multiple_of(GROUP),
        };
        Self {
            shares: runs * shares_per_run,
            run_length,
            shares_per_run: Divisor::new(shares_per_run),
            run_rank: run_rank as u32,
            rank: rank as u32,
            axes,
        }
    }
}

/// The fewest axes that describe the tensor, innermost first, and their number.
fn axes_in_memory_order(dims: &[usize], strides: &[usize]) -> ([Axis; MAX_RANK], usize) {
    let mut axes = [Axis::default(); MAX_RANK];
    let (mut rank, mut weight) = (0, 1);
    for (&length, &stride) in dims
        .iter()
        .zip(strides)
        .rev()
        .filter(|&(&length, _)| length > 1)
    {
        let (length, stride) = (length as u64, stride as u64);
        match axes[..rank].last_mut() {
            Some(inner) if inner.stride.checked_mul(inner.length.value) == Some(stride) => {
                inner.length = Divisor::new(inner.length.value * length);
            }
            _ => {
                axes[rank] = Axis {
                    length: Divisor::new(length),
                    stride,
                    weight,
                };
                rank += 1;
            }
        }
        weight *= length;
    }
    // A broadcast axis goes outermost, where it does not break up the runs.
    axes[..rank].sort_unstable_by_key(|axis| (axis.stride == 0, axis.stride, axis.weight));
    (axes, rank)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::DataType;

    fn plan(dims: &[usize], strides: &[usize], address: usize) -> Plan {
        Plan::new(
            &TensorDescriptor::with_strides(DataType::F32, dims, strides).unwrap(),
            address,
        )
    }

    #[test]
    fn a_packed_plan_counts_past_32_bits() {
        let plan = plan(&[1 << 20, 1, 1 << 20], &[1 << 20, 7, 1], 124);
        assert_eq!(plan.walk.run_length, 1 << 40);
        assert_eq!(
            plan.packed,
            Some(Packed {
                head: 1,
                vectors: (1 << 38) - 1
            })
        );
    }

    #[test]
    fn channels_last_is_one_run_and_padding_ends_a_run() {
        let run = |strides: &[usize]| {
            let plan = plan(&[2, 3, 4, 5], strides, 0);
            (plan.walk.run_length, plan.packed.is_some())
        };
        assert_eq!(run(&[60, 1, 15, 3]), (120, true));
        assert_eq!(run(&[0, 1, 15, 3]), (60, false));
        assert_eq!(run(&[72, 24, 6, 1]), (5, false));
        assert_eq!(run(&[120, 40, 10, 2]), (1, false));
    }
}
