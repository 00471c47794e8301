//! What the cases share.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::fmt::Debug;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, mpsc};
use std::time::Duration;

use hip::{
    ArgList, CodeObject, CompileOptions, Device, DeviceSlice, DeviceSliceMut, Dynamic, Error,
    ErrorKind, In, Kernel, Module, Out, PinnedBuffer, Result, Stream,
};
use testkit::softgpu;

/// How long a case waits for something that should happen at once, before it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

const SOURCE: &str = r#"
    extern "C" __global__ void mix(const unsigned* a, const unsigned* b, unsigned* out, unsigned n, unsigned spin) {
        for (unsigned turn = 0; turn < spin; turn++) asm volatile("" ::: "memory");
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = 3 * out[i] + a[i] + 2 * b[i];
    }

    __device__ unsigned table[4] = {1, 2, 3, 4};
    extern "C" __global__ void swap_table(unsigned* values) {
        unsigned old = table[threadIdx.x];
        table[threadIdx.x] = values[threadIdx.x];
        values[threadIdx.x] = old;
    }

    struct Affine { double scale; float offset; unsigned short count; unsigned char tag, unused; };
    extern "C" __global__ void affine(unsigned char bias, Affine f, const float* optional, float* out) {
        if (threadIdx.x < f.count) out[threadIdx.x] = f.scale * (optional ? optional[threadIdx.x] : 1) + f.offset + f.tag + bias;
    }

    extern "C" __global__ void __launch_bounds__(64) reverse(unsigned* values) {
        extern __shared__ unsigned staged[];
        staged[threadIdx.x] = values[threadIdx.x];
        __syncthreads();
        values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
    }

    extern "C" __global__ void nothing() {}
"#;

/// The kernels for device 0.
pub(crate) fn code() -> &'static CodeObject {
    static CODE: LazyLock<CodeObject> = LazyLock::new(|| code_for(device()));
    &CODE
}

/// The kernels for `device`, which may be of another architecture than its neighbours.
pub(crate) fn code_for(device: Device) -> CodeObject {
    static BY_ARCH: Mutex<BTreeMap<String, CodeObject>> = Mutex::new(BTreeMap::new());
    let compile =
        |arch: &String| CodeObject::compile(SOURCE, &CompileOptions::new().arch(arch)).unwrap();
    let mut by_arch = BY_ARCH.lock().unwrap();
    let entry = by_arch.entry(device.arch().unwrap());
    entry.or_insert_with_key(compile).clone()
}

pub(crate) fn device() -> Device {
    Device::new(0).unwrap()
}

pub(crate) fn stream() -> Stream {
    Stream::new(device()).unwrap()
}

pub(crate) fn module() -> Module {
    Module::load(device(), code()).unwrap()
}

pub(crate) fn second_device() -> Device {
    Device::new(1).unwrap_or_else(|_| testkit::skip("needs two devices"))
}

pub(crate) fn is_software() -> bool {
    Device::count().is_ok() && softgpu::is_in_use()
}

pub(crate) fn require_software(reason: &str) {
    if !is_software() {
        testkit::skip(format!("needs the software GPU {reason}"));
    }
}

pub(crate) fn require_amd(reason: &str) {
    if hip::sys::library().is_err() {
        testkit::skip(format!("needs AMD's HIP library {reason}"));
    }
}

/// The seeds of a random test: `usual`, unless `HIP_TEST_SEEDS` has others.
pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("HIP_TEST_SEEDS").map_or(usual, |text| {
        let range = (text.split_once(".."))
            .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
        range.expect("HIP_TEST_SEEDS is a range such as 0..500")
    })
}

/// Runs a case in a process of its own.
pub(crate) fn alone(case: impl FnOnce() -> Result<()>) {
    testkit::isolated(&[], || case().unwrap());
}

/// As [`alone`], with the software GPU holding work back so that a missing wait shows.
pub(crate) fn delayed(case: impl FnOnce() -> Result<()>) {
    testkit::isolated(&softgpu::delayed("1"), || case().unwrap());
}

/// Makes this process call `replacement` for the function `name`, and AMD's libraries for the rest.
///
/// # Safety
/// `replacement` has the function's signature, and HIP has not been called yet.
pub(crate) unsafe fn replace_function(name: &'static CStr, replacement: *mut c_void) {
    static REPLACED: OnceLock<(&CStr, AtomicPtr<c_void>)> = OnceLock::new();
    fn resolve(wanted: &CStr) -> Result<NonNull<c_void>, rocm_loader::Error> {
        match REPLACED.get() {
            Some((name, address)) if *name == wanted => {
                Ok(NonNull::new(address.load(Ordering::Relaxed)).unwrap())
            }
            _ if wanted.to_bytes().starts_with(b"hiprtc") => {
                rocm_loader::open(rocm_loader::Component::Hiprtc)?.function(wanted)
            }
            _ => rocm_loader::open(rocm_loader::Component::Hip)?.function(wanted),
        }
    }
    REPLACED.set((name, replacement.into())).unwrap();
    // SAFETY: every address is AMD's own function, or one that the caller vouches for.
    unsafe { hip::sys::offer_platform(|| Some(resolve)) };
}

/// Asserts that a call failed in this way, with a message that has these words.
#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        error.to_string().contains(words),
        "no {words:?} in: {error}"
    );
    error
}

type MixParams = (In<u32>, In<u32>, Out<u32>, u32, u32);

/// The kernel `out = 3 * out + a + 2 * b`, whose result depends on the order of launches.
#[derive(Clone, Debug)]
pub(crate) struct Mix {
    kernel: Kernel<MixParams>,
    /// The same kernel, if it is to be launched with a list.
    listed: Option<Kernel<Dynamic>>,
    /// A card is kept busy for a while, so that a missing wait shows there too.
    spin: u32,
}

impl Mix {
    pub(crate) fn load(device: Device) -> Result<Self> {
        let kernel = Module::load(device, &code_for(device))?.kernel("mix")?;
        Ok(Self {
            kernel,
            listed: None,
            spin: if is_software() { 0 } else { 20_000 },
        })
    }

    pub(crate) fn load_for_lists(device: Device) -> Result<Self> {
        let listed = Some(Module::load(device, &code_for(device))?.kernel("mix")?);
        Ok(Self {
            listed,
            ..Self::load(device)?
        })
    }

    pub(crate) fn launch<'a>(
        &self,
        stream: &Stream,
        a: impl Into<DeviceSlice<'a, u32>>,
        b: impl Into<DeviceSlice<'a, u32>>,
        out: impl Into<DeviceSliceMut<'a, u32>>,
    ) -> Result<()> {
        let (a, b, out) = (a.into(), b.into(), out.into());
        let n = a.len().min(b.len()).min(out.len());
        let config = hip::LaunchConfig::for_elements(n, 32);
        let Some(kernel) = &self.listed else {
            // SAFETY: the kernel touches the first `n` elements of each slice.
            return unsafe {
                (self.kernel).launch(stream, config, (a, b, out, n as u32, self.spin))
            };
        };
        let mut list = ArgList::new();
        list.input(a).input(b).output(out);
        // SAFETY: as above.
        unsafe { kernel.launch(stream, config, &*list.value(n as u32).value(self.spin)) }
    }

    pub(crate) fn expected(a: u32, b: u32, out: u32) -> u32 {
        out.wrapping_mul(3)
            .wrapping_add(a)
            .wrapping_add(b.wrapping_mul(2))
    }
}

/// A kernel that runs until the host says so, or until its patience ends. Unlike a [`Gate`], it
/// leaves HIP's callback thread free.
pub(crate) struct Hold {
    kernel: Kernel<(In<u32>,)>,
    go: PinnedBuffer<u32>,
}

impl Hold {
    pub(crate) fn new() -> Result<Self> {
        let source = r#"extern "C" __global__ void hold(volatile unsigned* go) { for (int i = 0; i < 1 << 27 && !*go; i++); }"#;
        Ok(Self {
            kernel: Module::compile(device(), source)?.kernel("hold")?,
            go: PinnedBuffer::zeros(device(), 1)?,
        })
    }

    pub(crate) fn start(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel reads one element.
        unsafe { (self.kernel).launch(stream, hip::LaunchConfig::new(1, 1), (&self.go,)) }
    }

    pub(crate) fn release(&self) {
        // SAFETY: the element is alive, and Rust has no reference to it.
        unsafe { self.go.as_raw().write_volatile(1) };
    }
}

/// Holds a stream's later work back until it is dropped.
///
/// It blocks HIP's one callback thread, and streams share hardware queues, so its case must run
/// [`alone`].
pub(crate) struct Gate {
    _open: mpsc::Sender<()>,
}

impl Gate {
    pub(crate) fn close(stream: &Stream) -> Result<Self> {
        let (open, opened) = mpsc::channel();
        stream.callback(move || {
            assert_eq!(
                opened.recv_timeout(PATIENCE),
                Err(mpsc::RecvTimeoutError::Disconnected)
            )
        })?;
        Ok(Self { _open: open })
    }
}
