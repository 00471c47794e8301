//! Reserving addresses and mapping memory into them, and the pools that HIP 7 builds on that.

use std::ffi::c_void;
use std::ptr::null_mut;

use hip_sys::*;
use testkit::{Trial, softgpu};

use crate::gpu::{Buffer, Kernel, counters, hip_major, new_stream, ok, output, require_softgpu};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["virtual_memory" =>
        accesses_cross_mappings, contents_follow_the_handle, memory_is_counted, pools_take_the_default_path,
    ]
}

pub(crate) const PIECE: usize = 2 << 20;

fn first_device() -> hipMemLocation {
    hipMemLocation {
        type_: hipMemLocationType::hipMemLocationTypeDevice,
        id: 0,
    }
}

pub(crate) fn reserve(pieces: usize) -> *mut c_void {
    // SAFETY: the output is valid.
    output(|start| unsafe { hipMemAddressReserve(start, pieces * PIECE, 0, null_mut(), 0) })
}

pub(crate) fn create() -> hipMemGenericAllocationHandle_t {
    let properties = hipMemAllocationProp {
        type_: hipMemAllocationType::hipMemAllocationTypePinned,
        location: first_device(),
        ..Default::default()
    };
    // SAFETY: both pointers are valid.
    output(|handle| unsafe { hipMemCreate(handle, PIECE, &properties, 0) })
}

/// # Safety
/// The piece at `start` is reserved and free, and `handle` is live.
pub(crate) unsafe fn map(
    start: *mut c_void,
    handle: hipMemGenericAllocationHandle_t,
    flags: hipMemAccessFlags,
) {
    let location = first_device();
    // SAFETY: the caller's promise.
    unsafe {
        ok(hipMemMap(start, PIECE, 0, handle, 0));
        ok(hipMemSetAccess(
            start,
            PIECE,
            &hipMemAccessDesc { location, flags },
            1,
        ));
    }
}

const READ_WRITE: hipMemAccessFlags = hipMemAccessFlags::hipMemAccessFlagsProtReadWrite;

/// Copies 16 bytes with one load and one store, whatever their alignment.
fn copy(to: u64, from: u64) {
    let source = "struct __attribute__((packed)) Words { int word[4]; };
        KERNEL kernel(Words* to, const Words* from) { to[threadIdx.x] = from[threadIdx.x]; }";
    // SAFETY: every caller passes 16 live bytes on both sides.
    unsafe { Kernel::compile(source, c"-O3").run(1, 1, &[to, from]) };
}

fn read(from: u64) -> Vec<i32> {
    let seen = Buffer::fresh(4);
    copy(seen.address(), from);
    seen.read()
}

fn accesses_cross_mappings() {
    let start = reserve(2);
    for piece in 0..2 {
        // SAFETY: each piece is mapped once.
        unsafe { map(start.wrapping_byte_add(piece * PIECE), create(), READ_WRITE) };
    }
    let seam = start as u64 + PIECE as u64 - 6;
    copy(seam, Buffer::new(&[1, 2, 3, 4]).address());
    assert_eq!(read(seam), [1, 2, 3, 4]);
}

fn contents_follow_the_handle() {
    let (start, handles) = (reserve(2), [create(), create()]);
    let places = [start, start.wrapping_byte_add(PIECE)];
    // SAFETY: each place is unmapped before it is mapped again.
    unsafe {
        for (handle, value) in handles.into_iter().zip([1, 2]) {
            map(start, handle, READ_WRITE);
            copy(start as u64, Buffer::new(&[value; 4]).address());
            ok(hipMemUnmap(start, PIECE));
        }
        map(places[1], handles[1], READ_WRITE);
        map(places[0], handles[0], READ_WRITE);
    }
    assert_eq!(places.map(|place| read(place as u64)), [[1; 4], [2; 4]]);
}

fn memory_is_counted() {
    require_softgpu();
    // SAFETY: the outputs are valid, and each thing is released once, after its last use.
    testkit::isolated(&[(softgpu::MEMORY_MIB, "64")], || unsafe {
        let state = || {
            let (free, counters) = (output(|free| hipMemGetInfo(free, &mut 0)), counters());
            (free, counters.live_reservations, counters.live_mappings)
        };
        Buffer::<u8>::zeros(1).free();
        let (free, reservations, mappings) = state();
        let (start, handle) = (reserve(4), create());
        map(start, handle, READ_WRITE);
        ok(hipMemRelease(handle));
        assert_eq!(state(), (free - PIECE, reservations + 1, mappings + 1));
        ok(hipMemUnmap(start, PIECE));
        ok(hipMemAddressFree(start, 4 * PIECE));
        assert_eq!(state(), (free, reservations, mappings));
    });
}

/// HIP 7 carves its pools out of virtual memory unless a setting says otherwise, and HIP 6 never does.
fn pools_take_the_default_path() {
    require_softgpu();
    testkit::isolated(&[], || {
        let stream = new_stream();
        // SAFETY: the output is valid, and the stream is live.
        let start = output(|start| unsafe { hipMallocAsync(start, 16, stream) });
        // SAFETY: the stream is live.
        ok(unsafe { hipStreamSynchronize(stream) });
        assert_eq!(counters().live_mappings > 0, hip_major() >= 7);
        assert_eq!(read(start as u64), [0x7b7b_7b7b; 4]);
    });
}
