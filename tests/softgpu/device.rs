//! The devices, their memory and the counters.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::Duration;

use hip_sys::*;
use testkit::{Trial, softgpu};

use crate::gpu::{
    Buffer, Kernel, compile, counters, new_stream, ok, output, require_softgpu, synchronize,
};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["device" =>
        devices_are_marked_as_software, devices_can_be_unlike, capacity_is_real, fresh_memory_is_garbage, large_buffers_are_lazy, peer_access,
        counters_follow_the_work, workgroups_use_several_threads, eight_bytes_move_at_once,
        printf, device_malloc, idle_threads_sleep,
    ]
}

fn isolated(settings: &[(&str, &str)], body: impl FnOnce()) {
    require_softgpu();
    testkit::isolated(settings, body);
}

const INCREMENT: &str = "KERNEL kernel(int* p) { atomicAdd(p, 1); }";

fn devices_are_marked_as_software() {
    // SAFETY: the outputs are valid, and HIP terminates the name.
    isolated(&[(softgpu::DEVICES, "3")], || unsafe {
        assert_eq!(output(|count| hipGetDeviceCount(count)), 3);
        for device in 0..3 {
            let properties: hipDeviceProp_tR0600 =
                output(|properties| hipGetDevicePropertiesR0600(properties, device));
            assert_eq!(CStr::from_ptr(properties.name.as_ptr()), c"Software GPU");
        }
    });
}

fn devices_can_be_unlike() {
    // SAFETY: the outputs are valid, HIP terminates the name, and the buffers are live.
    isolated(&[softgpu::UNLIKE], || unsafe {
        let [first, second] = [0, 1].map(|device| {
            let properties: hipDeviceProp_tR0600 =
                output(|properties| hipGetDevicePropertiesR0600(properties, device));
            ok(hipSetDevice(device));
            let lanes = Buffer::new(&[0]);
            let source = "KERNEL kernel(int* p) { *p = __popcll(__ballot(1)); }";
            Kernel::compile(source, c"-O3").run(1, 128, &[lanes.address()]);
            assert_eq!(lanes.read(), [properties.warpSize]);
            assert_eq!(
                output(|can| hipDeviceCanAccessPeer(can, device, 1 - device)),
                0
            );
            let arch = CStr::from_ptr(properties.gcnArchName.as_ptr()).to_owned();
            (
                arch,
                properties.warpSize,
                properties.integrated,
                properties.totalGlobalMem >> 30,
            )
        });
        assert_eq!(first, (c"gfx90a:sramecc+:xnack-".to_owned(), 64, 0, 8));
        assert_eq!(second, (c"gfx1030".to_owned(), 32, 1, 4));
    });
}

fn capacity_is_real() {
    const MIB: usize = 1 << 20;
    // SAFETY: the outputs are valid.
    isolated(&[(softgpu::MEMORY_MIB, "64")], || unsafe {
        let free = || output(|free| hipMemGetInfo(free, &mut 0));
        assert_eq!(output(|total| hipMemGetInfo(&mut 0, total)), 64 * MIB);
        let before = free();
        let most = Buffer::<u8>::fresh(40 * MIB);
        assert_eq!(free(), before - 40 * MIB);
        assert_eq!(
            hipMalloc(&mut null_mut(), 40 * MIB).unwrap(),
            hipError_t::hipErrorOutOfMemory
        );
        most.free();
        assert_eq!(free(), before);
        Buffer::<u8>::fresh(40 * MIB).free();
    });
}

fn fresh_memory_is_garbage() {
    require_softgpu();
    for size in [100, 9 << 20] {
        Buffer::<u8>::zeros(size).free();
        assert!(Buffer::<u8>::fresh(size).read() == vec![0x7b; size]);
    }
}

/// A figure from a `Name: 123 kB` line of a status file in /proc.
fn status_figure(path: impl AsRef<std::path::Path>, name: &str) -> u64 {
    let status = std::fs::read_to_string(path).unwrap();
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.unwrap().parse().unwrap()
}

fn large_buffers_are_lazy() {
    isolated(&[], || {
        let (size, kernel) = (5usize << 30, Kernel::compile(INCREMENT, c"-O3"));
        let last = Buffer::<u8>::fresh(size)
            .pointer
            .wrapping_byte_add(size - 4);
        // SAFETY: the last four bytes are inside the buffer.
        let value: i32 = unsafe {
            kernel.run(1, 1, &[last as u64]);
            output(|value: &mut i32| hipMemcpyDtoH(std::ptr::from_mut(value).cast(), last, 4))
        };
        assert_eq!(value, 0x7b7b_7b7c);
        assert!(
            status_figure("/proc/self/status", "VmHWM:") < 1 << 20,
            "under 1 GiB was ever resident"
        );
    });
}

fn peer_access() {
    isolated(
        &[(softgpu::DEVICES, "2"), (softgpu::ARCHS, "gfx1030")],
        || {
            let on_first = Buffer::new(&[5]);
            // SAFETY: the buffer is live, and the second device is given access to it.
            unsafe {
                ok(hipSetDevice(1));
                ok(hipDeviceEnablePeerAccess(0, 0));
                Kernel::compile(INCREMENT, c"-O3").run(1, 3, &[on_first.address()]);
            }
            assert_eq!(on_first.read(), [8]);
        },
    );
}

fn counters_follow_the_work() {
    isolated(&[], || {
        let (code, value) = (compile(INCREMENT, c"-O3"), Buffer::new(&[0]));
        let before = counters();
        let (kernel, extra) = (Kernel::load(&code, c"kernel"), Buffer::<u8>::fresh(1));
        // SAFETY: the buffer is live.
        (0..3).for_each(|_| unsafe { kernel.run(1, 1, &[value.address()]) });
        let during = counters();
        assert_eq!(during.dispatches, before.dispatches + 3);
        assert_eq!(during.live_allocations, before.live_allocations + 1);
        assert_eq!(during.live_code_objects, before.live_code_objects + 1);
        extra.free();
        assert_eq!(counters().live_allocations, before.live_allocations);
    });
}

/// The first workgroup can end only if the second runs at the same time.
fn workgroups_use_several_threads() {
    isolated(&[(softgpu::THREADS, "2")], || {
        let source = "KERNEL kernel(int* p) { atomicAdd(p, 1); while (atomicOr(p, 0) < 2) {} }";
        let (kernel, arrivals) = (Kernel::compile(source, c"-O3"), Buffer::new(&[0]));
        let before = counters().workers;
        // SAFETY: the buffer is live.
        unsafe { kernel.run(2, 1, &[arrivals.address()]) };
        assert_eq!(counters().workers, before + 2);
    });
}

/// One workgroup keeps writing words whose halves are equal, while another reads them.
fn eight_bytes_move_at_once() {
    isolated(&[(softgpu::THREADS, "2")], || {
        let source = "KERNEL kernel(unsigned long long* words, int* state) {
            unsigned long long* word = words + threadIdx.x;
            atomicAdd(state, 1);
            while (atomicOr(state, 0) < 64) {}
            for (unsigned i = 0; i < 100000; i++) {
                if (blockIdx.x == 0) { __atomic_store_n(word, i * 0x100000001ull, __ATOMIC_RELAXED); continue; }
                unsigned long long seen = __atomic_load_n(word, __ATOMIC_RELAXED);
                if (seen >> 32 != (unsigned)seen) atomicAdd(state + 1, 1);
            }
        }";
        let (words, state) = (Buffer::<u64>::zeros(32), Buffer::<i32>::zeros(2));
        // SAFETY: there is a word for each thread of a block.
        unsafe { Kernel::compile(source, c"-O3").run(2, 32, &[words.address(), state.address()]) };
        assert_eq!(state.read()[1], 0, "torn reads");
    });
}

fn printf() {
    let output = testkit::isolated_output(&[], || {
        let source = r#"KERNEL kernel() { printf("thread %d has %.1f\n", (int)threadIdx.x, threadIdx.x * 1.5); }"#;
        // SAFETY: the kernel has no parameters.
        unsafe { Kernel::compile(source, c"-O3").run(1, 2, &[]) };
    });
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        stdout.contains("thread 0 has 0.0\nthread 1 has 1.5\n"),
        "{output:?}"
    );
}

fn device_malloc() {
    let source = "KERNEL kernel(int* p) {
        volatile int* own = (int*)malloc(40);
        own[9] = threadIdx.x;
        atomicAdd(p, own[9]);
        free((void*)own);
    }";
    testkit::isolated(&[], || {
        let sum = Buffer::new(&[0]);
        // SAFETY: the buffer is live.
        unsafe { Kernel::compile(source, c"-O3").run(1, 64, &[sum.address()]) };
        assert_eq!(sum.read(), [(0..64).sum::<i32>()]);
    });
}

/// A thread that spins or polls is either running or has been switched to since the last look.
fn idle_threads_sleep() {
    isolated(&[], || {
        let (kernel, value) = (Kernel::compile(INCREMENT, c"-O3"), Buffer::new(&[0]));
        // SAFETY: the buffer is live.
        unsafe { kernel.launch(new_stream(), [1; 3], [1; 3], &[value.address()]) };
        synchronize();
        let look = || -> Vec<_> {
            std::thread::sleep(Duration::from_millis(200));
            let threads = std::fs::read_dir("/proc/self/task")
                .unwrap()
                .map(|thread| thread.unwrap().path().join("status"));
            let statuses = threads
                .filter_map(|path| std::fs::read_to_string(path).ok())
                .filter(|status| {
                    status.contains("softgpu-queue") || status.contains("softgpu-signals")
                });
            let activity = |status: String| {
                status
                    .lines()
                    .filter(|line| line.starts_with("State") || line.contains("ctxt_switches"))
                    .collect::<String>()
            };
            statuses.map(activity).collect()
        };
        // On a loaded machine the last work may take a few looks to drain.
        let is_idle = |(first, second): (Vec<String>, _)| {
            first.len() >= 2
                && first == second
                && first.iter().all(|thread| thread.contains("sleeping"))
        };
        assert!((0..20).map(|_| (look(), look())).any(is_idle));
    });
}
