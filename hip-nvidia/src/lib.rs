//! HIP's NVIDIA platform: fills the function table of `rocm-hip-sys` from the CUDA driver and
//! NVRTC, as AMD's headers do for C++.
//!
//! It has no API. Turn on the feature `nvidia` of `rocm` or `rocm-hip`; with `rocm-hip-sys` alone,
//! write `use hip_nvidia as _;`. The platform is then chosen at the first HIP call:
//!
//! | `HIP_PLATFORM` | platform |
//! |---|---|
//! | `amd` | AMD |
//! | `nvidia` | NVIDIA |
//! | unset | AMD if `ROCM_PATH` is set, or ROCm and AMD's driver are both there; else NVIDIA if its driver is |
//!
//! It covers the functions that the safe `hip` crate calls. Any other gives an error which says
//! that it is not supported on this platform. It needs a driver for CUDA 12.8 or newer and, to
//! compile kernels, NVRTC (from `CUDA_HOME`, `CUDA_PATH`, the library path or `/usr/local/cuda`).
//! Devices have architectures such as `sm_90`, and code objects are cubins.

#![allow(non_snake_case)]

#[macro_use]
mod cuda;
#[macro_use]
mod export;

mod context;
mod device;
mod graph;
mod libraries;
mod memory;
mod module;
mod platform;
mod rtc;
mod sharing;
mod status;
mod stream;

/// Runs before `main`, so that no HIP call can come first and settle on the wrong platform.
#[used]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static OFFER_AT_START: extern "C" fn() = {
    extern "C" fn offer() {
        // SAFETY: `export!` checks each function's signature against hip-sys, and they are part
        // of this binary. The call only stores a pointer, which is fine before `main`.
        unsafe { hip_sys::offer_platform(platform::choose) }
    }
    offer
};
