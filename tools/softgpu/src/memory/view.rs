//! One thread's cache of address translations, so that kernels take no lock to touch memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::allocation::{Access, Allocation, Kind};
use super::space::{EPOCH, find};

/// Kernels that follow pointers into more allocations than this look some up again.
const CACHED: usize = 256;

pub(crate) struct View {
    device: usize,
    epoch: u64,
    /// Owning them keeps the translated pointers valid even if the program frees them meanwhile.
    allocations: Vec<Arc<Allocation>>,
}

/// The addresses that one kind of access may touch in one allocation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Window {
    base: u64,
    limit: u64,
    host: usize,
}

impl View {
    pub(crate) fn new(device: usize) -> Self {
        Self {
            device,
            epoch: EPOCH.load(Acquire),
            allocations: Vec::new(),
        }
    }

    /// Starts an instruction: notices what has been freed, and ends the life of earlier pointers.
    #[inline]
    pub(crate) fn refresh(&mut self) {
        let epoch = EPOCH.load(Acquire);
        if epoch != self.epoch || self.allocations.len() > CACHED {
            self.epoch = epoch;
            self.allocations.clear();
        }
    }

    /// The host pointer for `length` bytes at `address`, valid until the next `refresh`. Lanes
    /// mostly share an allocation, so `window` carries the last one from lane to lane.
    #[inline(always)]
    pub(crate) fn translate(
        &mut self,
        window: &mut Window,
        address: u64,
        length: u64,
        access: Access,
    ) -> Result<*mut u8, String> {
        if address < window.base || address.saturating_add(length) > window.limit {
            *window = self.window(address, length, access)?;
        }
        Ok((window.host + (address - window.base) as usize) as *mut u8)
    }

    fn window(&mut self, address: u64, length: u64, access: Access) -> Result<Window, String> {
        let known = self
            .allocations
            .iter()
            .position(|known| known.covers(address, length, access));
        if known.is_none() {
            self.allocations.push(find(address, length, access)?);
        }
        let allocation = &self.allocations[known.unwrap_or(self.allocations.len() - 1)];
        if !allocation.allows(self.device, access) {
            let right = match allocation.extent.kind {
                Kind::Mapped(_) => "access from hipMemSetAccess",
                _ => "peer access",
            };
            return Err(format!(
                "{access} of {length} bytes at {address:#x} needs {right}, which device {} lacks\n  allocation: {}",
                self.device, allocation.extent
            ));
        }
        Ok(Window {
            base: allocation.extent.base,
            limit: allocation.limit(access),
            host: allocation.host() as usize,
        })
    }
}
