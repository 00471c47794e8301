//! The id by which ranks find each other.

use binding::call;
use rccl_sys::ncclUniqueId;

use crate::Result;

/// Names one set of ranks, and tells them where to meet.
///
/// One process makes it, and sends [its bytes](Self::to_bytes) to the others by any means. That
/// process must live until all ranks have joined. An id serves once.
#[doc(alias = "ncclUniqueId")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UniqueId([u8; Self::SIZE]);

impl UniqueId {
    /// The number of bytes in an id.
    pub const SIZE: usize = 128;

    /// A new id. RCCL starts to listen on the interface that `NCCL_SOCKET_IFNAME` names, or on one of
    /// its own choice. The error is `Load` if RCCL is not installed, or was built for another HIP.
    #[doc(alias = "ncclGetUniqueId")]
    pub fn new() -> Result<Self> {
        let mut raw = ncclUniqueId::default();
        // SAFETY: `raw` is a valid place for the result.
        unsafe { call!(ncclGetUniqueId(&mut raw)) }?;
        Ok(Self(raw.internal.map(|byte| byte as u8)))
    }

    /// The id that gave these bytes.
    pub const fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        Self(bytes)
    }

    /// Its bytes, which hold a random number and a network address.
    pub const fn to_bytes(&self) -> [u8; Self::SIZE] {
        self.0
    }

    /// The C structure.
    pub fn as_raw(&self) -> ncclUniqueId {
        let internal = self.0.map(|byte| byte as _);
        ncclUniqueId { internal }
    }
}
