//! The shape of a launch.

use crate::error::{Error, ErrorKind};

/// The most blocks along x, y and z that every device takes.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// A size in up to three dimensions. `n`, `(x, y)`, `(x, y, z)` and `[x, y, z]` convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The size along x.
    pub x: u32,
    /// The size along y.
    pub y: u32,
    /// The size along z.
    pub z: u32,
}

impl From<u32> for Dim3 {
    #[inline]
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<(u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y): (u32, u32)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    #[inline]
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self { x, y, z }
    }
}

impl From<[u32; 3]> for Dim3 {
    #[inline]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [u32; 3] {
    #[inline]
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

/// A grid of blocks of threads: what C++ writes between `<<<` and `>>>`.
///
/// The launch checks it. A grid has at most 65,535 blocks along y and z, and fewer than 2³² threads
/// along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct LaunchConfig {
    grid: Dim3,
    block: Dim3,
    shared_memory: u32,
    /// The threads in a block, or `u32::MAX` for an impossible shape, so that one comparison at
    /// the launch checks it all.
    threads: u32,
}

impl LaunchConfig {
    /// `grid` blocks of `block` threads.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        let (grid, block) = (grid.into(), block.into());
        let threads = match shape_fault(grid, block) {
            None => block.x.saturating_mul(block.y).saturating_mul(block.z),
            Some(_) => u32::MAX,
        };
        Self {
            grid,
            block,
            shared_memory: 0,
            threads,
        }
    }

    /// Enough blocks of `block` threads for one thread an element, and at least one block.
    /// [`Occupancy::config_for`](crate::Occupancy::config_for) chooses the block size too.
    #[inline]
    pub fn for_elements(elements: usize, block: u32) -> Self {
        let blocks = elements.div_ceil(block.max(1) as usize).max(1);
        Self::new(u32::try_from(blocks).unwrap_or(u32::MAX), block)
    }

    /// Gives each block this many bytes of `extern __shared__` memory.
    #[inline]
    pub fn shared_memory(mut self, bytes: usize) -> Self {
        self.shared_memory = u32::try_from(bytes).unwrap_or(u32::MAX);
        self
    }

    /// The blocks in the grid.
    #[inline]
    pub fn grid(&self) -> Dim3 {
        self.grid
    }

    /// The threads in a block.
    #[inline]
    pub fn block(&self) -> Dim3 {
        self.block
    }

    /// The bytes of `extern __shared__` memory for each block.
    #[inline]
    pub fn shared_memory_bytes(&self) -> u32 {
        self.shared_memory
    }

    #[inline(always)]
    pub(super) fn fits(&self, max_threads: u32, max_shared_memory: u32) -> bool {
        self.threads <= max_threads && self.shared_memory <= max_shared_memory
    }

    /// Why it does not [fit](Self::fits).
    #[cold]
    pub(super) fn misfit(&self, max_threads: u32, max_shared_memory: u32) -> Error {
        let reason = match shape_fault(self.grid, self.block) {
            Some(fault) => fault.to_owned(),
            None if self.threads > max_threads => {
                format!("the kernel takes at most {max_threads} threads in a block")
            }
            None => format!(
                "the kernel takes at most {max_shared_memory} bytes of dynamic shared memory, not {}",
                self.shared_memory
            ),
        };
        let (grid, block) = (<[u32; 3]>::from(self.grid), <[u32; 3]>::from(self.block));
        Error::new(
            ErrorKind::InvalidConfiguration,
            format!("grid {grid:?} with block {block:?}: {reason}"),
        )
    }
}

/// HIP lets some of these wrap around instead of refusing them.
#[inline]
fn shape_fault(grid: Dim3, block: Dim3) -> Option<&'static str> {
    let (grid, block) = (<[u32; 3]>::from(grid), <[u32; 3]>::from(block));
    (0..3).find_map(|axis| match grid[axis].checked_mul(block[axis]) {
        Some(0) => Some("no size may be zero"),
        None => Some("there must be fewer than 2^32 threads along each axis; let each thread loop over several elements"),
        Some(_) if grid[axis] > MAX_GRID[axis] => Some("a grid has at most 2^31 - 1 blocks along x, and 65535 along y and z"),
        Some(_) => None,
    })
}
