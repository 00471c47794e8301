//! Safe bindings to HIP, the runtime of AMD's GPUs, at the cost of the C call.
//!
//! ```
//! use hip::{Device, In, Module, Out, Stream};
//!
//! let device = Device::new(0)?;
//! let module = Module::compile(device, r#"
//!     extern "C" __global__ void saxpy(float a, const float* x, float* y, size_t n) {
//!         size_t i = blockIdx.x * blockDim.x + threadIdx.x;
//!         if (i < n) y[i] += a * x[i];
//!     }"#)?;
//! let saxpy = module.kernel::<(f32, In<f32>, Out<f32>, usize)>("saxpy")?;
//!
//! let stream = Stream::new(device)?;
//! let x = stream.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = stream.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: the kernel touches the first `n` elements of each buffer.
//! unsafe { saxpy.launch(&stream, saxpy.config_for(x.len())?, (2.0, &x, &mut y, x.len()))? };
//! assert_eq!(stream.download(&y)?, [12.0, 24.0, 36.0]);
//! # Ok::<(), hip::Error>(())
//! ```
//!
//! Building needs no SDK: HIP is found when the program runs.
//!
//! # Ordering
//!
//! Work behaves as if it ran in the order of the calls. Streams overlap except where they touch the
//! same memory, and there the wait is inserted for you, unless your own [`Event`]s already provide
//! it. Anything can be dropped or forgotten while work that uses it is in flight.
//!
//! | To | See |
//! |---|---|
//! | choose and describe a GPU | [`Device`] |
//! | allocate, copy and fill | [`Stream`], [`Buffer`], [`MemoryPool`] |
//! | do so without stalling the device | [`Allocator`], [`Stream::write`], [`Download`], [`SharedBuffer`] |
//! | compile and launch kernels | [`Module`], [`Kernel`], [`Occupancy`] |
//! | wait, time or `.await` | [`Event`], [`Completion`] |
//! | replay work | [`Stream::capture`] |
//! | share memory with others | [`RegisteredBuffer`], [`ipc`] |
//! | call another library, such as rocBLAS | [`Stream::enqueue`] |
//!
//! # Errors
//!
//! Match on [`Error::kind`]. Each call lists the kinds that are its own, and any can give these:
//!
//! | Kind | When | Then |
//! |---|---|---|
//! | [`Load`](ErrorKind::Load), [`NoDevice`](ErrorKind::NoDevice) | At the first call, without ROCm or a GPU | Fall back to the CPU |
//! | [`OutOfMemory`](ErrorKind::OutOfMemory) | The call allocates | Drop buffers or [`trim`](Allocator::trim), and try again |
//! | [`DeviceMismatch`](ErrorKind::DeviceMismatch) | An object is of another device than the stream | Copy it over |
//! | [`Capture`](ErrorKind::Capture) | The call would block on a stream that is being captured | Make it before or after; the capture goes on |
//! | [`InCallback`](ErrorKind::InCallback) | Inside [`Stream::callback`] | Send the work to another thread |
//! | [`DeviceFault`](ErrorKind::DeviceFault) | An earlier kernel has faulted | Restart the process |
//!
//! After any but the last, the objects stay usable.
//!
//! # Features
//!
//! - `dlpack`: the module `dlpack`, which exchanges tensors with PyTorch and others.
//! - `half`: `f16` and `bf16` of the re-exported `half` crate as element types.
//! - `link`: link HIP at build time instead of loading it at run time.
//! - `nvidia`: also run on NVIDIA GPUs, through [`rocm-hip-nvidia`](https://docs.rs/rocm-hip-nvidia).

#[cfg(feature = "nvidia")]
use hip_nvidia as _;

mod code;
mod device;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod error;
mod ffi;
mod graph;
pub mod ipc;
mod kernel;
mod memory;
mod order;
mod reentry;
mod stream;
mod temp_folder;

pub use bytemuck::{self, Pod, Zeroable};
#[cfg(feature = "half")]
pub use half;
pub use hip_sys::{self as sys, Version};

pub use crate::code::{CacheOutcome, CodeObject, CompileOptions, rtc_version};
pub use crate::device::{Attribute, Device, DeviceGuard, Limit, MemoryInfo, Properties, version};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::graph::{Capture, Graph, GraphExec};
pub use crate::kernel::{
    Arg, ArgList, Args, BlockSize, Dim3, Dynamic, HostFunction, In, Kernel, KernelAttributes,
    LaunchConfig, Module, Occupancy, Out, Param, Signature,
};
pub use crate::memory::{
    Allocator, AllocatorUsage, Buffer, Copy2d, DeviceBuffer, DeviceSlice, DeviceSliceMut, Download,
    GlobalBuffer, Growable, GrowableBuffer, HostMemory, HostView, HostViewMut, InModule, Managed,
    ManagedBuffer, Memory, MemoryPool, OnDevice, Pinned, PinnedBuffer, ReadOnly, Registered,
    RegisteredBuffer, SharedBuffer,
};
pub use crate::order::{MemoryKind, between_captures};
pub use crate::stream::{Access, Completion, Event, EventOptions, Queue, Stream, StreamOptions};

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide/hip.md")]
struct Guide;
