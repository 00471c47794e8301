//! Mistakes that a card hides or reports vaguely, and that stop the process here.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::ptr::null_mut;

use hip_sys::*;
use testkit::{Trial, softgpu};

use crate::gpu::{
    Buffer, Kernel, compile, hip_major, ok, output, pointers_to, require_softgpu, synchronize,
};
use crate::virtual_memory::{PIECE, create, map, reserve};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["faults" =>
        store_past_the_end, load_before_the_start, use_after_free, ordinary_host_memory, missing_peer_access,
        copy_past_the_end, stack_overflow, trap, unknown_instruction, wave64, bad_setting,
        host_reads_device_memory, host_reads_freed_pinned_memory, write_to_a_read_only_mapping, use_after_unmap,
        delivered_memory_fault, delivered_trap,
    ]
}

const SIGABRT: i32 = 6;
const SIGSEGV: i32 = 11;

/// Runs `mistake` in a process of its own, which must die of `signal` and print all of `report`.
fn assert_dies(settings: &[(&str, &str)], signal: i32, report: &[&str], mistake: impl FnOnce()) {
    require_softgpu();
    let output = testkit::isolated_output(settings, mistake);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(signal), "{stderr}");
    for part in report {
        assert!(stderr.contains(part), "{part:?} is missing from:\n{stderr}");
    }
}

/// Copies one `int`, in a kernel named `copy_one`.
fn copy_one(to: u64, from: u64) {
    let code = compile(
        "KERNEL copy_one(int* to, int* from) { to[threadIdx.x] = from[threadIdx.x]; }",
        c"-O3",
    );
    // SAFETY: this runs only on the software GPU.
    unsafe { Kernel::load(&code, c"copy_one").run(1, 1, &[to, from]) };
}

/// Runs a kernel whose one parameter is `int* p`.
fn run_body(declarations: &str, body: &str) {
    let kernel = Kernel::compile(
        &format!("{declarations} KERNEL kernel(int* p) {{ {body} }}"),
        c"-O3",
    );
    // SAFETY: this runs only on the software GPU.
    unsafe { kernel.run(1, 1, &[Buffer::<i32>::zeros(1).address()]) };
}

fn store_past_the_end() {
    let report = [
        "fault in kernel copy_one: write of 4 bytes at 0x8",
        "nearest allocation: 40 bytes of device 0 memory",
        "live; the access is at offset 40",
        "global_store_dword",
    ];
    assert_dies(&[], SIGABRT, &report, || {
        let start = Buffer::<i32>::zeros(10).address();
        copy_one(start + 36, start);
        copy_one(start + 40, start);
    });
}

fn load_before_the_start() {
    assert_dies(&[], SIGABRT, &["read of 4 bytes", "at offset -4"], || {
        let start = Buffer::<i32>::zeros(10).address();
        copy_one(start, start - 4);
    });
}

fn use_after_free() {
    assert_dies(
        &[],
        SIGABRT,
        &[
            "kernel copy_one: read",
            "44 bytes of device 0 memory",
            "already freed",
        ],
        || {
            let freed = Buffer::<i32>::zeros(11);
            let address = freed.address();
            copy_one(address, address);
            freed.free();
            // A card would give this one the same address.
            copy_one(Buffer::<i32>::zeros(11).address(), address);
        },
    );
}

fn ordinary_host_memory() {
    assert_dies(
        &[],
        SIGABRT,
        &["read of 4 bytes", "outside every live allocation"],
        || {
            let on_the_host = Box::new(0i32);
            copy_one(
                Buffer::<i32>::zeros(1).address(),
                &raw const *on_the_host as u64,
            );
        },
    );
}

fn missing_peer_access() {
    assert_dies(
        &[(softgpu::DEVICES, "2")],
        SIGABRT,
        &["needs peer access, which device 1 lacks", "device 0 memory"],
        || {
            let address = Buffer::<i32>::zeros(1).address();
            // SAFETY: the call has no preconditions.
            ok(unsafe { hipSetDevice(1) });
            copy_one(address, address);
        },
    );
}

fn copy_past_the_end() {
    assert_dies(
        &[],
        SIGABRT,
        &[
            "fault in a copy: read of 8192 bytes",
            "4096 bytes of device 0 memory",
        ],
        || {
            let (small, large) = (Buffer::<u8>::fresh(4096), Buffer::<u8>::fresh(8192));
            // HIP checks the bounds of its own copies, so this goes to the layer below.
            // SAFETY: the type is that of hsa.h, and the software GPU checks the addresses.
            unsafe {
                let runtime = libloading::Library::new("libhsa-runtime64.so.1").unwrap();
                let copy = runtime
                    .get::<unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> u32>(
                        c"hsa_memory_copy",
                    )
                    .unwrap();
                assert_eq!(copy(large.pointer, small.pointer, 4096), 0);
                copy(large.pointer, small.pointer, 8192);
            }
        },
    );
}

fn stack_overflow() {
    let descend = "__device__ __attribute__((noinline)) int descend(int n) { volatile int kept = n; return n ? descend(n - 1) + kept : 0; }";
    assert_dies(
        &[],
        SIGABRT,
        &["bytes of private memory", "hipLimitStackSize"],
        || run_body(descend, "*p = descend(*p + 100000);"),
    );
}

fn trap() {
    assert_dies(
        &[],
        SIGABRT,
        &["fault in kernel kernel: the kernel trapped"],
        || run_body("", "if (!*p) __builtin_trap();"),
    );
}

fn unknown_instruction() {
    assert_dies(
        &[],
        SIGABRT,
        &["fault in kernel kernel: unknown instruction `v_cubeid_f32"],
        || {
            run_body("", "*p = __builtin_amdgcn_cubeid(*p, 1, 2);");
        },
    );
}

fn wave64() {
    assert_dies(
        &[(softgpu::ARCHS, "gfx1030")],
        SIGABRT,
        &["kernel kernel is wave64"],
        || {
            // SAFETY: the kernel does nothing.
            unsafe { Kernel::compile("KERNEL kernel() {}", c"-mwavefrontsize64").run(1, 1, &[]) };
        },
    );
}

fn bad_setting() {
    if !testkit::is_isolated() {
        require_softgpu();
    }
    let output = testkit::isolated_output(&[(softgpu::DEVICES, "two")], synchronize);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.contains("SOFTGPU_DEVICES must be a whole number from 0 to 16, not \"two\""),
        "{stderr}"
    );
}

fn host_reads_device_memory() {
    assert_dies(&[], SIGSEGV, &[], || {
        // SAFETY: the address is unmapped, so the read ends this process, which exists for that.
        unsafe { Buffer::<u8>::zeros(1).pointer.cast::<u8>().read_volatile() };
    });
}

fn host_reads_freed_pinned_memory() {
    // SAFETY: the freed page is inaccessible, so the read ends this process, which exists for that.
    assert_dies(&[], SIGSEGV, &[], || unsafe {
        let pinned = output(|pointer| hipHostMalloc(pointer, 64, 0));
        ok(hipHostFree(pinned));
        assert_ne!(output(|pointer| hipHostMalloc(pointer, 64, 0)), null_mut());
        pinned.cast::<u8>().read_volatile();
    });
}

fn write_to_a_read_only_mapping() {
    let report = [
        "write of 4 bytes",
        "needs access from hipMemSetAccess",
        "mapped device 0 memory",
    ];
    assert_dies(&[], SIGABRT, &report, || {
        let start = reserve(1);
        // SAFETY: the range is new.
        unsafe {
            map(
                start,
                create(),
                hipMemAccessFlags::hipMemAccessFlagsProtRead,
            )
        };
        copy_one(start as u64, start as u64);
    });
}

fn use_after_unmap() {
    assert_dies(
        &[],
        SIGABRT,
        &["mapped device 0 memory", "already freed"],
        || {
            let start = reserve(1);
            // SAFETY: the range is new, and no work uses it when it is unmapped.
            unsafe {
                map(
                    start,
                    create(),
                    hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
                );
                ok(hipMemUnmap(start, PIECE));
            }
            copy_one(start as u64, start as u64);
        },
    );
}

/// HIP 7 turns the fault of `body` into `error`. HIP 6 aborts, as it does on a card.
fn assert_delivered(body: &str, error: hipError_t, report: &str) {
    require_softgpu();
    let output = testkit::isolated_output(&softgpu::delivered_faults(), || {
        let kernel = Kernel::compile(&format!("KERNEL kernel(int* p) {{ {body} }}"), c"-O3");
        let arguments = [Buffer::<i32>::zeros(1).address()];
        let mut pointers = pointers_to(&arguments);
        // SAFETY: this runs only on the software GPU.
        unsafe {
            // The fault may come before the launch returns, and a wait that is under way only
            // gives up. The calls after those have the error.
            let _ = hipModuleLaunchKernel(
                kernel.function,
                4,
                1,
                1,
                1,
                1,
                1,
                0,
                null_mut(),
                pointers.as_mut_ptr(),
                null_mut(),
            );
            let _ = hipDeviceSynchronize();
            assert_eq!(hipDeviceSynchronize().unwrap(), error);
        }
    });
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains(report), "{stderr}");
    match hip_major() {
        6 => assert_eq!(output.status.signal(), Some(SIGABRT), "{stderr}"),
        _ => assert!(output.status.success(), "{output:?}"),
    }
}

fn delivered_memory_fault() {
    assert_delivered(
        "p[1] = 1;",
        hipError_t::hipErrorIllegalAddress,
        "write of 4 bytes",
    );
}

fn delivered_trap() {
    let error = hipError_t::hipErrorLaunchFailure;
    assert_delivered("if (!*p) __builtin_trap();", error, "the kernel trapped");
}
