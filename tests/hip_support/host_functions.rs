//! The kernels that `build.rs` compiled from `host_functions.hip`, by their host functions.

use rocm::hip::HostFunction;

pub(crate) fn plain() -> HostFunction {
    both()[0]
}

/// An instance of a template kernel.
pub(crate) fn template() -> HostFunction {
    both()[1]
}

fn both() -> [HostFunction; 2] {
    super::need_amd("hipcc compiles these kernels for AMD");
    compiled()
}

#[cfg(hipcc)]
fn compiled() -> [HostFunction; 2] {
    unsafe extern "C" {
        fn plain_host_function() -> *const std::ffi::c_void;
        fn template_host_function() -> *const std::ffi::c_void;
    }
    // SAFETY: each function returns the address of a kernel that is linked into this program.
    unsafe {
        [plain_host_function(), template_host_function()].map(|raw| HostFunction::from_raw(raw))
    }
}

#[cfg(not(hipcc))]
fn compiled() -> [HostFunction; 2] {
    let reason = option_env!("HIPCC_FAILURE").unwrap_or("the feature test-kernels is off");
    let in_a_root_with_hipcc = std::env::var_os("WITH_ROCM_RELEASE").is_some();
    assert!(!in_a_root_with_hipcc, "{reason}");
    testkit::skip(reason)
}

/// What the compiler's host code calls, from before `main`. Linking these to libamdhip64 would tie
/// the binary to one major version, so each goes to the library that the loader opens.
#[cfg(hipcc)]
mod runtime_entry_points {
    use std::{
        ffi::{CStr, c_char, c_uint, c_void},
        mem, ptr,
    };

    use hip_sys::{dim3, hipError_t, hipStream_t};

    /// Each block is the result on a machine without HIP.
    macro_rules! forward {
        ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $without_hip:block)*) => {$(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $output)? {
                let name = concat!(stringify!($name), "\0").as_bytes();
                let name = CStr::from_bytes_with_nul(name).unwrap_or_default();
                let Some(address) = hip_sys::library().ok().and_then(|hip| hip.symbol(name)) else {
                    return $without_hip;
                };
                type Signature = unsafe extern "C" fn($($type),*) $(-> $output)?;
                // SAFETY: this is the library's function of the same name and signature, and it
                // gets the compiler's own arguments.
                unsafe { mem::transmute::<*mut c_void, Signature>(address.as_ptr())($($argument),*) }
            }
        )*};
    }

    type Binary = *mut *mut c_void;
    type Unused = *mut c_void;

    forward! {
        fn __hipRegisterFatBinary(image: *const c_void) -> Binary { ptr::null_mut() }
        fn __hipUnregisterFatBinary(binary: Binary) {}
        fn __hipRegisterFunction(
            binary: Binary, host_function: *const c_void, function: *mut c_char,
            name: *const c_char, thread_limit: c_uint, thread: Unused, block: Unused,
            block_size: Unused, grid_size: Unused, warp_size: Unused
        ) {}
        fn __hipPopCallConfiguration(
            grid: *mut dim3, block: *mut dim3, shared: *mut usize, stream: *mut hipStream_t
        ) -> hipError_t { hipError_t::hipErrorNoDevice }
        fn hipLaunchKernel(
            function: *const c_void, grid: dim3, block: dim3, arguments: *mut *mut c_void,
            shared: usize, stream: hipStream_t
        ) -> hipError_t { hipError_t::hipErrorNoDevice }
    }
}
