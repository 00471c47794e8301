//! Defines HIP's functions.

/// Defines a module's `find`, which gives the address of each listed function by name.
///
/// A body runs with its caller's promise that the arguments meet HIP's requirements, and gives
/// something that `$finish` turns into the C result. The signature must be that of hip-sys,
/// or of the `-sys` crate that a leading `in crate_name;` gives.
macro_rules! export {
    (-> $($rest:tt)*) => { export! { in hip_sys; -> $($rest)* } };
    (in $sys:ident; $(-> $output:ty, through $finish:path { $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)* })*) => {
        pub(crate) fn find(name: &str) -> Option<std::ptr::NonNull<std::ffi::c_void>> {
            $($(
                // With no `?` or `unsafe` call in a body, its closure or block is idle.
                #[allow(unused_unsafe, clippy::redundant_closure_call, clippy::too_many_arguments)]
                unsafe extern "C" fn $name($($argument: $type),*) -> $output {
                    // SAFETY: each body passes HIP's arguments on to the CUDA function that
                    // has the same requirements, or dereferences them as HIP would.
                    $finish((|| unsafe { $body })())
                }
                let _: unsafe fn($($type),*) -> Result<$output, hip_sys::LoadError> = $sys::$name;
                if name == stringify!($name) {
                    return std::ptr::NonNull::new($name as *mut std::ffi::c_void);
                }
            )*)*
            None
        }
    };
}
