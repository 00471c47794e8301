//! RCCL over NCCL. RCCL began as a port of it, so most functions are NCCL's own.

use std::{
    ffi::{CString, c_void},
    ptr::NonNull,
};

use hip_sys::{LoadError, hipStream_t};
use rccl_sys::{ncclComm_t, ncclDataType_t, ncclResult_t};

use super::Toolkit;
use crate::cuda::symbol;

pub(crate) static LIBRARY: Toolkit = Toolkit::new("NCCL", &["libnccl.so.2"], &["nccl.dll"]);

/// These have the same name, parameters and constants in both.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    "ncclGetVersion", "ncclGetUniqueId", "ncclGetErrorString", "ncclGetLastError",
    "ncclCommInitAll", "ncclCommInitRank", "ncclCommInitRankConfig", "ncclCommSplit",
    "ncclCommFinalize", "ncclCommDestroy", "ncclCommAbort", "ncclCommGetAsyncError",
    "ncclCommCount", "ncclCommCuDevice", "ncclCommUserRank", "ncclGroupStart", "ncclGroupEnd",
    "ncclAllReduce", "ncclReduce", "ncclBroadcast", "ncclBcast", "ncclAllGather",
    "ncclReduceScatter", "ncclSend", "ncclRecv",
];

pub(crate) fn find(name: &str) -> Option<NonNull<c_void>> {
    match SHARED.contains(&name) {
        true => symbol(LIBRARY.open().ok()?, &CString::new(name).ok()?).ok(),
        false => added::find(name),
    }
}

/// What RCCL has added.
mod added {
    use super::*;

    export! { in rccl_sys;
        -> ncclResult_t, through finish {
            fn ncclAllToAll(source: *const c_void, target: *mut c_void, count: usize, data_type: ncclDataType_t, communicator: ncclComm_t, stream: hipStream_t) {
                let (mut ranks, share) = (0, count * size_of_element(data_type)?);
                check(rccl_sys::ncclCommCount(communicator, &mut ranks))?;
                check(rccl_sys::ncclGroupStart())?;
                let exchanged = (0..ranks).try_for_each(|peer| {
                    let offset = peer as usize * share;
                    check(rccl_sys::ncclSend(source.wrapping_byte_add(offset), count, data_type, peer, communicator, stream))?;
                    check(rccl_sys::ncclRecv(target.wrapping_byte_add(offset), count, data_type, peer, communicator, stream))
                });
                exchanged.and(check(rccl_sys::ncclGroupEnd()))
            }
        }
    }
}

fn check(status: Result<ncclResult_t, LoadError>) -> Result<(), ncclResult_t> {
    match status.unwrap_or(ncclResult_t::ncclInternalError) {
        ncclResult_t::ncclSuccess => Ok(()),
        status => Err(status),
    }
}

fn finish(outcome: Result<(), ncclResult_t>) -> ncclResult_t {
    outcome.err().unwrap_or(ncclResult_t::ncclSuccess)
}

fn size_of_element(data_type: ncclDataType_t) -> Result<usize, ncclResult_t> {
    use ncclDataType_t as T;
    match data_type {
        T::ncclInt8 | T::ncclUint8 | T::ncclFloat8e4m3 | T::ncclFloat8e5m2 => Ok(1),
        T::ncclFloat16 | T::ncclBfloat16 => Ok(2),
        T::ncclInt32 | T::ncclUint32 | T::ncclFloat32 => Ok(4),
        T::ncclInt64 | T::ncclUint64 | T::ncclFloat64 => Ok(8),
        _ => Err(ncclResult_t::ncclInvalidArgument),
    }
}
