//! Products of `i8` at the sizes and strides that cuBLAS refuses, by a plain kernel.

use std::{ffi::c_int, ptr::null, ptr::null_mut, sync::OnceLock};

use hip_sys::hipStream_t;

use crate::cuda::Outcome;

const SOURCE: &std::ffi::CStr = cr#"
struct Matrix { void* first; long long row, column, batch; };
struct Product { Matrix a, b, c; int m, n, k, count, alpha, beta; };

extern "C" __global__ void product(Product p) {
    long long size = (long long)p.m * p.n, step = (long long)gridDim.x * blockDim.x;
    for (long long index = blockIdx.x * blockDim.x + threadIdx.x; index < size * p.count; index += step) {
        long long batch = index / size, row = index % size % p.m, column = index % size / p.m;
        const signed char* a = (signed char*)p.a.first + batch * p.a.batch + row * p.a.row;
        const signed char* b = (signed char*)p.b.first + batch * p.b.batch + column * p.b.column;
        unsigned* c = (unsigned*)p.c.first + batch * p.c.batch + row * p.c.row + column * p.c.column;
        unsigned sum = 0;
        for (int i = 0; i < p.k; i++) sum += a[i * p.a.column] * b[i * p.b.row];
        *c = p.alpha * sum + p.beta * *c;
    }
}"#;

/// An address, and the elements from one row, column and matrix to the next.
#[repr(C)]
pub(super) struct Matrix(pub(super) usize, pub(super) [i64; 3]);

/// `a`, `b` and `c`; then `m`, `n`, `k`, the count, alpha and beta.
#[repr(C)]
pub(super) struct Product(pub(super) [Matrix; 3], pub(super) [c_int; 6]);

/// The kernel's handle, which serves every context.
fn load() -> Outcome<usize> {
    let (mut program, mut library, mut kernel, mut size) = (null_mut(), null_mut(), null_mut(), 0);
    // SAFETY: the pointers are to locals and to C strings, and the text has the size that NVRTC gave.
    unsafe {
        cu!(rtc nvrtcCreateProgram(&mut program, SOURCE.as_ptr(), null(), 0, null(), null()))?;
        cu!(rtc nvrtcCompileProgram(program, 0, null()))?;
        cu!(rtc nvrtcGetPTXSize(program, &mut size))?;
        let text = vec![0; size].leak().as_mut_ptr();
        cu!(rtc nvrtcGetPTX(program, text))?;
        cu!(rtc nvrtcDestroyProgram(&mut program))?;
        cu!(cuLibraryLoadData(
            &mut library,
            text.cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ))?;
        cu!(cuLibraryGetKernel(
            &mut kernel,
            library,
            c"product".as_ptr()
        ))?;
    }
    Ok(kernel.expose_provenance())
}

impl Product {
    /// # Safety
    /// The matrices have these sizes and strides, and the stream is alive.
    #[cold]
    pub(super) unsafe fn launch(mut self, stream: hipStream_t) -> Outcome {
        static KERNEL: OnceLock<Outcome<usize>> = OnceLock::new();
        let kernel = std::ptr::with_exposed_provenance_mut((*KERNEL.get_or_init(load))?);
        let mut arguments = [(&raw mut self).cast()];
        let (stream, arguments) = (stream.cast(), arguments.as_mut_ptr());
        // SAFETY: the struct has the layout of the kernel's parameter, and the caller vouches for the rest.
        unsafe {
            cu!(cuLaunchKernel(
                kernel,
                1024,
                1,
                1,
                256,
                1,
                1,
                0,
                stream,
                arguments,
                null_mut()
            ))
        }
    }
}
