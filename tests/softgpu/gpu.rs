//! Just enough over `hip_sys` to run a kernel. Modules, streams and buffers are freed only where
//! a test is about that.

use std::ffi::{CStr, CString, c_void};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use hip_sys::*;
use testkit::Trial;
use testkit::softgpu::{self, Counters};

pub(crate) trait Status: Debug + PartialEq {
    const SUCCESS: Self;
}

impl Status for hipError_t {
    const SUCCESS: Self = Self::hipSuccess;
}

impl Status for hiprtcResult {
    const SUCCESS: Self = Self::HIPRTC_SUCCESS;
}

#[track_caller]
pub(crate) fn ok<S: Status>(result: Result<S, LoadError>) {
    assert_eq!(result.expect("the library loads"), S::SUCCESS);
}

/// The value that a C function writes through its output parameter.
#[track_caller]
pub(crate) fn output<T: Default, S: Status>(
    call: impl FnOnce(&mut T) -> Result<S, LoadError>,
) -> T {
    let mut value = T::default();
    ok(call(&mut value));
    value
}

pub(crate) fn require_softgpu() {
    // SAFETY: the call has no preconditions.
    ok(unsafe { hipInit(0) });
    softgpu::require();
}

pub(crate) fn counters() -> Counters {
    softgpu::counters().expect("the software GPU is in use")
}

pub(crate) fn hip_major() -> i32 {
    // SAFETY: the output is valid.
    output(|version| unsafe { hipRuntimeGetVersion(version) }) / 10_000_000
}

pub(crate) fn wave_size() -> usize {
    let attribute = hipDeviceAttribute_t::hipDeviceAttributeWarpSize;
    // SAFETY: the output is valid.
    output(|size| unsafe { hipDeviceGetAttribute(size, attribute, 0) }) as usize
}

pub(crate) fn synchronize() {
    // SAFETY: the call has no preconditions.
    ok(unsafe { hipDeviceSynchronize() });
}

pub(crate) fn new_stream() -> hipStream_t {
    // SAFETY: the output is valid.
    output(|stream| unsafe { hipStreamCreateWithFlags(stream, hipStreamNonBlocking) })
}

pub(crate) struct Buffer<T> {
    pub(crate) pointer: *mut c_void,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn fresh(length: usize) -> Self {
        // SAFETY: the output is valid.
        let pointer = output(|pointer| unsafe { hipMalloc(pointer, length * size_of::<T>()) });
        Self {
            pointer,
            length,
            element: PhantomData,
        }
    }

    pub(crate) fn new(values: &[T]) -> Self {
        let buffer = Self::fresh(values.len());
        // SAFETY: both sides have that size.
        ok(unsafe {
            hipMemcpy(
                buffer.pointer,
                values.as_ptr().cast(),
                size_of_val(values),
                hipMemcpyKind::hipMemcpyHostToDevice,
            )
        });
        buffer
    }

    pub(crate) fn zeros(length: usize) -> Self {
        Self::new(&vec![T::zeroed(); length])
    }

    pub(crate) fn read(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.length];
        // SAFETY: both sides have that size.
        ok(unsafe {
            hipMemcpy(
                values.as_mut_ptr().cast(),
                self.pointer,
                size_of_val(&*values),
                hipMemcpyKind::hipMemcpyDeviceToHost,
            )
        });
        values
    }

    /// Its address, as a kernel's argument.
    pub(crate) fn address(&self) -> u64 {
        self.pointer as u64
    }

    pub(crate) fn free(self) {
        // SAFETY: the pointer is live, and this is its only owner.
        ok(unsafe { hipFree(self.pointer) });
    }
}

/// A function named `kernel`, unless another name is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) function: hipFunction_t,
}

impl Kernel {
    pub(crate) fn compile(source: &str, option: &CStr) -> Self {
        Self::load(&compile(source, option), c"kernel")
    }

    pub(crate) fn load(code: &[u8], name: &CStr) -> Self {
        // SAFETY: the code is hiprtc's, and the outputs are valid.
        unsafe {
            let module = output(|module| hipModuleLoadData(module, code.as_ptr().cast()));
            Self {
                function: output(|function| hipModuleGetFunction(function, module, name.as_ptr())),
            }
        }
    }

    /// Launches on the null stream and waits. A narrower parameter takes its argument's low bytes.
    ///
    /// # Safety
    /// The arguments suit the kernel, or else it runs on the software GPU, which stops it.
    pub(crate) unsafe fn run(self, blocks: u32, threads: u32, arguments: &[u64]) {
        // SAFETY: the caller's promise.
        unsafe { self.launch(null_mut(), [blocks, 1, 1], [threads, 1, 1], arguments) };
        synchronize();
    }

    /// # Safety
    /// As for `run`.
    pub(crate) unsafe fn launch(
        self,
        stream: hipStream_t,
        grid: [u32; 3],
        block: [u32; 3],
        arguments: &[u64],
    ) {
        let ([x, y, z], [width, height, depth]) = (grid, block);
        let mut pointers = pointers_to(arguments);
        // SAFETY: the caller's promise.
        ok(unsafe {
            hipModuleLaunchKernel(
                self.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                0,
                stream,
                pointers.as_mut_ptr(),
                null_mut(),
            )
        });
    }
}

pub(crate) fn pointers_to(arguments: &[u64]) -> Vec<*mut c_void> {
    arguments
        .iter()
        .map(|argument| std::ptr::from_ref(argument).cast_mut().cast())
        .collect()
}

/// Compiles for the current device. `KERNEL` in the source begins a kernel's definition.
pub(crate) fn compile(source: &str, option: &CStr) -> Vec<u8> {
    let source = CString::new(format!(
        "#define KERNEL extern \"C\" __global__ void\n{source}"
    ))
    .unwrap();
    // Fusing a multiplication into an addition would round differently from the CPU.
    let options = [option.as_ptr(), c"-ffp-contract=off".as_ptr()];
    // SAFETY: the strings are C strings, and each output has the size that hiprtc asked for.
    unsafe {
        let mut program = output(|program| {
            hiprtcCreateProgram(
                program,
                source.as_ptr(),
                c"test.hip".as_ptr(),
                0,
                null(),
                null(),
            )
        });
        if hiprtcCompileProgram(program, 2, options.as_ptr()).unwrap() != Status::SUCCESS {
            let mut log = vec![0u8; output(|size| hiprtcGetProgramLogSize(program, size)) + 1];
            ok(hiprtcGetProgramLog(program, log.as_mut_ptr().cast()));
            panic!("{}", String::from_utf8_lossy(&log));
        }
        let mut code = vec![0u8; output(|size| hiprtcGetCodeSize(program, size))];
        ok(hiprtcGetCode(program, code.as_mut_ptr().cast()));
        ok(hiprtcDestroyProgram(&mut program));
        code
    }
}

/// A case that takes the compiler's optimisation option.
pub(crate) type Compiled = (&'static str, fn(&CStr));

/// Each case unoptimised, where all goes through the stack and calls, and optimised.
pub(crate) fn at_both_levels(prefix: &str, cases: &[Compiled]) -> Vec<Trial> {
    let pairs = cases
        .iter()
        .flat_map(|&case| [(case, "O0", c"-O0"), (case, "O3", c"-O3")]);
    pairs
        .map(|((name, body), level, option)| {
            testkit::case(format!("{prefix}::{name}::{level}"), move || body(option))
        })
        .collect()
}
