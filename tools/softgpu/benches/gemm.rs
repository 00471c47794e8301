//! The interpreter's speed on rocBLAS's f32 GEMM, for each second of its threads' CPU time.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use hip_sys::{hipDeviceSynchronize, hipMalloc, hipMemcpyDtoH, hipMemcpyHtoD};
use libloading::Library;
use testkit::{Rng, softgpu};

const SIZE: usize = 512;
const BYTES: usize = SIZE * SIZE * size_of::<f32>();
const REPEATS: usize = 10;
const NO_TRANSPOSE: c_int = 111;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Pointer = *mut c_void;
type CreateHandle = unsafe extern "C" fn(&mut Pointer) -> u32;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Pointer, c_int, c_int, c_int, c_int, c_int, &f32, Pointer, c_int, Pointer, c_int, &f32, Pointer, c_int,
) -> u32;

fn check(status: u32) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(format!("a call failed with status {status}").into())
    }
}

fn main() -> Result<()> {
    let mut rng = Rng::new(1);
    let [mut a, mut b, mut c] = [(); 3].map(|()| {
        (0..SIZE * SIZE)
            .map(|_| rng.signed_unit())
            .collect::<Vec<_>>()
    });
    let counters = || softgpu::counters().ok_or("run this under tools/with-rocm, without a card");

    // SAFETY: the function types are those of rocblas.h, and every matrix has BYTES bytes.
    let (before, after, elapsed) = unsafe {
        let mut on_device = [null_mut(); 3];
        for (pointer, values) in on_device.iter_mut().zip([&mut a, &mut b, &mut c]) {
            check(hipMalloc(pointer, BYTES)?.0)?;
            check(hipMemcpyHtoD(*pointer, values.as_mut_ptr().cast(), BYTES)?.0)?;
        }
        // Never unloaded, since HIP keeps pointers into it.
        let rocblas = Box::leak(Box::new(
            Library::new("librocblas.so.4").or_else(|_| Library::new("librocblas.so.5"))?,
        ));
        let mut handle = null_mut();
        check(rocblas.get::<CreateHandle>(c"rocblas_create_handle")?(
            &mut handle,
        ))?;
        let sgemm = rocblas.get::<Sgemm>(c"rocblas_sgemm")?;
        let (n, [left, right, product]) = (SIZE as c_int, on_device);
        let multiply = || {
            check(sgemm(
                handle,
                NO_TRANSPOSE,
                NO_TRANSPOSE,
                n,
                n,
                n,
                &1.0,
                left,
                n,
                right,
                n,
                &0.0,
                product,
                n,
            ))?;
            check(hipDeviceSynchronize()?.0)
        };

        multiply()?;
        let (before, started) = (counters()?, Instant::now());
        (0..REPEATS).try_for_each(|_| multiply())?;
        let (after, elapsed) = (counters()?, started.elapsed());
        check(hipMemcpyDtoH(c.as_mut_ptr().cast(), product, BYTES)?.0)?;
        (before, after, elapsed)
    };

    // The matrices are column-major.
    for index in (0..SIZE * SIZE).step_by(97) {
        let expected: f32 = (0..SIZE)
            .map(|k| a[k * SIZE + index % SIZE] * b[index / SIZE * SIZE + k])
            .sum();
        assert!(
            (c[index] - expected).abs() < 1e-3,
            "element {index} is {}, not {expected}",
            c[index]
        );
    }

    let millions = (after.instructions - before.instructions) as f64 / 1e6;
    let cpu_time =
        Duration::from_nanos(after.interpreter_nanoseconds - before.interpreter_nanoseconds);
    let threads =
        (after.workers - before.workers) as f64 / (after.dispatches - before.dispatches) as f64;
    println!(
        "{REPEATS} products of {SIZE} x {SIZE} matrices: {millions:.1} million wave instructions"
    );
    println!(
        "{:.1} million a second on one core ({cpu_time:.2?} of CPU time)",
        millions / cpu_time.as_secs_f64()
    );
    println!(
        "{:.1} million a second in all ({elapsed:.2?}, {threads:.1} threads for each kernel)",
        millions / elapsed.as_secs_f64()
    );
    Ok(())
}
