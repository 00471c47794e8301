//! `check_numerics` beside the least that any check must do: read the memory, or launch and wait.

use std::time::Duration;

use rocm::{
    hip::{CompileOptions, DeviceBuffer, In, Kernel, LaunchConfig, Module, Out, Stream},
    miopen::{
        Element, Layout, NumericsMode, TensorDescriptor, TensorView, bf16, check_numerics, f16,
    },
};

use crate::{
    harness::{Bench, Result, time},
    raw::Raw,
    rig::{BLOCK, Rig},
};

/// The words that `fill` writes are finite in every format, and never have bit 30 set, so `scan`
/// never stores. The compiler cannot know that, and keeps the loads.
const SOURCE: &str = r#"
    typedef unsigned long long u64;

    extern "C" __global__ void empty() {}

    extern "C" __global__ void fill(unsigned* words) {
        u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x, mixed = i * 0x9e3779b97f4a7c15;
        words[i] = ((mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9 >> 32) & 0xbfffbfff;
    }

    __device__ unsigned fold(const uint4* from) {
        uint4 v;
    #if STREAMING && defined(__AMDGCN__)
        typedef unsigned Words __attribute__((ext_vector_type(4)));
        Words words = __builtin_nontemporal_load((const Words*)from);
        v = uint4(words.x, words.y, words.z, words.w);
    #elif STREAMING && __CUDA_ARCH__ >= 800
        asm("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
            : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
    #else
        v = *from;
    #endif
        return v.x ^ v.y ^ v.z ^ v.w;
    }

    extern "C" __global__ void scan(const uint4* __restrict__ data, unsigned* never) {
        unsigned folded = 0;
    #pragma unroll
        for (int i = 0; i < LOADS; i++)
            folded ^= fold(data + ((u64)blockIdx.x * LOADS + i) * blockDim.x + threadIdx.x);
        if (folded >> 30 & 1) *never = folded;
    }"#;

const SCANS: usize = 4;

fn compile(rig: &Rig, loads: usize, streaming: bool) -> Result<Module> {
    let options = CompileOptions::new()
        .define("LOADS", loads)
        .define("STREAMING", u8::from(streaming));
    Ok(Module::compile_with(rig.device, SOURCE, &options)?)
}

/// A kernel that only reads the memory, with `loads` 128-bit loads in each thread.
struct BareScan {
    kernel: Kernel<(In<u32>, Out<u32>)>,
    loads: usize,
}

impl BareScan {
    /// The fastest of several shapes on this device.
    fn fastest<R: Raw>(rig: &Rig, stream: &Stream, words: &DeviceBuffer<u32>) -> Result<Self> {
        let mut timed = Vec::new();
        for (loads, streaming) in [1, 2, 4, 8]
            .into_iter()
            .flat_map(|loads| [(loads, false), (loads, true)])
        {
            let scan = Self {
                kernel: compile(rig, loads, streaming)?.kernel("scan")?,
                loads,
            };
            let best = (0..5).try_fold(Duration::MAX, |best, _| {
                scan.run::<R>(stream, words).map(|time| time.min(best))
            })?;
            timed.push((best, scan));
        }
        Ok(timed
            .into_iter()
            .min_by_key(|(time, _)| *time)
            .expect("there are shapes")
            .1)
    }

    fn run<R: Raw>(&self, stream: &Stream, words: &DeviceBuffer<u32>) -> Result<Duration> {
        let blocks = (words.len() / 4 / self.loads) as u32 / BLOCK;
        let mut data = words.as_raw();
        let mut arguments = [(&raw mut data).cast(); 2];
        // SAFETY: the grid reads exactly the buffer, which only this stream uses, and writes nothing.
        time(SCANS, || unsafe {
            R::launch(
                self.kernel.as_raw(),
                blocks,
                stream.as_raw(),
                arguments.as_mut_ptr(),
            )?;
            R::synchronize(stream.as_raw())
        })
    }
}

fn time_checks<T: Element>(
    repeats: usize,
    stream: &Stream,
    tensor: TensorView<'_, T>,
) -> Result<Duration> {
    time(repeats, || {
        let report = check_numerics(
            stream,
            tensor,
            NumericsMode::THROW | NumericsMode::COMPUTE_STATS,
        )?;
        Ok(report
            .stats()
            .map(drop)
            .ok_or("the check gave no statistics")?)
    })
}

pub(crate) fn large<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let bytes = bench.size(1 << 30, 1 << 17);
    let size = if bytes < 1 << 30 { "128 KiB" } else { "1 GiB" };
    let jobs = [
        "f32",
        "f16",
        "bf16",
        "f16, channels last",
        "f32, padded rows",
    ]
    .map(|kind| format!("check_numerics on {size} of {kind}"));
    if !jobs.iter().any(|job| bench.wants(job)) {
        return Ok(());
    }
    let stream = &Stream::new(rig.device)?;
    let mut words = stream.zeros::<u32>(bytes / 4)?;
    let fill = compile(rig, 1, false)?.kernel::<(Out<u32>,)>("fill")?;
    let config = LaunchConfig::for_elements(words.len(), BLOCK);
    // SAFETY: the grid has exactly one thread for each word.
    unsafe { fill.launch(stream, config, (&mut words,)) }?;
    let bare = BareScan::fastest::<R>(rig, stream, &words)?;

    let data = words.as_slice();
    let (singles, halves, brains) = (
        data.cast::<f32>()?,
        data.cast::<f16>()?,
        data.cast::<bf16>()?,
    );
    let images = [halves.len() >> 14, 64, 16, 16];
    let images = TensorView::new(
        TensorDescriptor::with_layout(f16::DATA_TYPE, &images, Layout::ChannelsLast)?,
        halves,
    )?;
    let rows =
        TensorDescriptor::with_strides(f32::DATA_TYPE, &[singles.len() / 1024, 1023], &[1024, 1])?;
    let rows = TensorView::new(rows, singles)?;
    let checks: [&dyn Fn() -> Result<Duration>; 5] = [
        &|| time_checks(SCANS, stream, singles.into()),
        &|| time_checks(SCANS, stream, halves.into()),
        &|| time_checks(SCANS, stream, brains.into()),
        &|| time_checks(SCANS, stream, images),
        &|| time_checks(SCANS, stream, rows),
    ];
    for (job, mut check) in jobs.iter().zip(checks) {
        bench.compare(
            job,
            SCANS,
            &mut || bare.run::<R>(stream, &words),
            &mut check,
            None,
        )?;
    }
    Ok(())
}

pub(crate) fn small<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (repeats, stream) = (bench.size(200, 2), Stream::new(rig.device)?);
    let empty = compile(rig, 1, false)?.kernel::<()>("empty")?;
    let values = stream.upload(&[1f32; 42])?;
    bench.compare(
        "check_numerics on 42 elements",
        repeats,
        &mut || {
            // SAFETY: the kernel has no parameters and touches nothing.
            time(repeats, || unsafe {
                R::launch(empty.as_raw(), 1, stream.as_raw(), [].as_mut_ptr())?;
                R::synchronize(stream.as_raw())
            })
        },
        &mut || time_checks(repeats, &stream, (&values).into()),
        None,
    )
}
