//! Fixtures and assertions.

use std::{
    fmt::Debug,
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use hip_sys::{LoadError, hipError_t};
use rocm::hip::{self, Attribute, Device, ErrorKind, Stream, StreamOptions};
use testkit::skip;

pub(crate) use crate::hip_support::{INVALID_VALUE, Outcome, expect, need_amd, returned};

pub(crate) const INVALID_DEVICE: hipError_t = hipError_t::hipErrorInvalidDevice;
pub(crate) const INVALID_HANDLE: hipError_t = hipError_t::hipErrorInvalidHandle;
pub(crate) const PAGE_SIZE: usize = 4096;

#[track_caller]
pub(crate) fn succeeds(call: Result<hipError_t, LoadError>) {
    expect(hipError_t::hipSuccess, call);
}

#[track_caller]
pub(crate) fn fails(call: Result<hipError_t, LoadError>) {
    assert_ne!(returned(call), hipError_t::hipSuccess);
}

#[track_caller]
pub(crate) fn refused<T: Debug>(kind: ErrorKind, result: hip::Result<T>) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
}

#[track_caller]
pub(crate) fn assert_all<T: PartialEq + Debug>(values: &[T], expected: T) {
    assert!(!values.is_empty());
    let wrong = values.iter().enumerate().find(|(_, v)| **v != expected);
    assert_eq!(wrong, None, "(index, value) where {expected:?} is due");
}

pub(crate) fn device() -> Device {
    Device::new(0).expect("these tests need a GPU")
}

pub(crate) fn devices() -> Vec<Device> {
    device();
    Device::all().unwrap()
}

/// The first number that is no device's.
pub(crate) fn device_count() -> i32 {
    devices().len().try_into().unwrap()
}

pub(crate) fn two_devices() -> [Device; 2] {
    match devices().first_chunk() {
        Some(pair) => *pair,
        None => skip("needs two devices"),
    }
}

pub(crate) fn need(attribute: Attribute) {
    if device().attribute(attribute).unwrap() == 0 {
        skip(format!("the device lacks {attribute:?}"));
    }
}

pub(crate) fn non_blocking_stream(device: Device) -> hip::Result<Stream> {
    Stream::with_options(device, StreamOptions::new().non_blocking(true))
}

pub(crate) fn streams<const N: usize>(device: Device) -> [Stream; N] {
    [(); N].map(|()| Stream::new(device).unwrap())
}

/// The null, per-thread and created streams, over which upstream repeats many cases.
pub(crate) fn each_kind_of_stream(device: Device) -> [Stream; 3] {
    [Stream::null, Stream::per_thread, Stream::new].map(|stream| stream(device).unwrap())
}

/// Runs `body` on `count` threads at once, giving each its index.
pub(crate) fn on_threads(count: usize, body: impl Fn(usize) -> Outcome + Sync) -> Outcome {
    let body = &body;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|i| scope.spawn(move || body(i))).collect();
        threads.into_iter().try_for_each(|t| t.join().unwrap())
    })
}

/// Holds up a stream until dropped. It stands for upstream's delay kernels, whose fixed times
/// would make a case depend on the machine's load.
pub(crate) struct Gate(#[expect(dead_code, reason = "dropping it opens the gate")] Sender<()>);

impl Gate {
    pub(crate) fn close(stream: &Stream) -> hip::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        // The limit lets a failing case end when it blocks behind its own gate.
        stream.callback(move || {
            _ = receiver.recv_timeout(Duration::from_secs(60));
            // The stream is still busy when the case goes on, so a call that fails to wait shows.
            std::thread::sleep(Duration::from_millis(50));
        })?;
        Ok(Self(sender))
    }

    pub(crate) fn open(self) {}
}
