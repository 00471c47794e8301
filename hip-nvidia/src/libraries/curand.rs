//! rocRAND over cuRAND, whose statuses have the same numbers. The sequences differ.

use std::ffi::{c_uint, c_ulonglong};
use std::ptr::null_mut;

use cudarc::curand::sys::{curandGenerator_t, curandRngType_t};
use hip_sys::hipStream_t;
use rocrand_sys::{rocrand_generator, rocrand_rng_type, rocrand_status};

use super::Toolkit;
use crate::cuda::{Outcome, store};

pub(crate) static LIBRARY: Toolkit =
    Toolkit::new("cuRAND", &["libcurand.so.10"], &["curand64_10.dll"]);

/// What a `rocrand_generator` points to.
struct Generator {
    raw: curandGenerator_t,
    stream: hipStream_t,
}

fn finish(outcome: Outcome) -> rocrand_status {
    match outcome {
        Ok(()) => rocrand_status::ROCRAND_STATUS_SUCCESS,
        Err(shared @ 100..=106) => rocrand_status(shared),
        Err(_) => rocrand_status::ROCRAND_STATUS_INTERNAL_ERROR,
    }
}

/// # Safety
/// `generator` came from `rocrand_create_generator`, and has not been destroyed.
unsafe fn raw(generator: rocrand_generator) -> curandGenerator_t {
    // SAFETY: the caller vouches for it.
    unsafe { (*generator.cast::<Generator>()).raw }
}

/// cuRAND makes normal values only in aligned pairs, so what else is asked for comes from a copy.
///
/// # Safety
/// As for [`raw`]. `to` has room for `len` values, and `generate` writes as many as it is told.
unsafe fn in_pairs<T>(
    generator: rocrand_generator,
    to: *mut T,
    len: usize,
    generate: impl Fn(curandGenerator_t, *mut T, usize) -> Outcome,
) -> Outcome {
    // SAFETY: the caller vouches for the generator.
    let Generator { raw, stream } = unsafe { generator.cast::<Generator>().read() };
    let direct = if to.addr().is_multiple_of(2 * size_of::<T>()) {
        len / 2 * 2
    } else {
        0
    };
    if direct > 0 {
        generate(raw, to, direct)?;
    }
    if direct == len {
        return Ok(());
    }
    let (rest, stream, mut spare) = (len - direct, stream.cast(), 0);
    let (pairs, target) = (
        rest.next_multiple_of(2),
        to.wrapping_add(direct).addr() as u64,
    );
    // SAFETY: the spare memory has room for the pairs, and is used and freed in the stream's order.
    unsafe {
        cu!(cuMemAllocAsync(&mut spare, pairs * size_of::<T>(), stream))?;
        generate(raw, spare as *mut T, pairs)
            .and_then(|()| cu!(cuMemcpyAsync(target, spare, rest * size_of::<T>(), stream)))
            .and(cu!(cuMemFreeAsync(spare, stream)))
    }
}

export! {
    in rocrand_sys;
    -> rocrand_status, through finish {
        fn rocrand_create_generator(generator: *mut rocrand_generator, engine: rocrand_rng_type) {
            let engine = match engine {
                rocrand_rng_type::ROCRAND_RNG_PSEUDO_PHILOX4_32_10 => curandRngType_t::CURAND_RNG_PSEUDO_PHILOX4_32_10,
                rocrand_rng_type::ROCRAND_RNG_PSEUDO_XORWOW => curandRngType_t::CURAND_RNG_PSEUDO_XORWOW,
                rocrand_rng_type::ROCRAND_RNG_PSEUDO_MRG32K3A => curandRngType_t::CURAND_RNG_PSEUDO_MRG32K3A,
                _ => return Err(rocrand_status::ROCRAND_STATUS_TYPE_ERROR.0),
            };
            let mut raw = null_mut();
            cu!(curand::curandCreateGenerator(&mut raw, engine))?;
            store(generator, Box::into_raw(Box::new(Generator { raw, stream: null_mut() })).cast())
        }
        fn rocrand_destroy_generator(generator: rocrand_generator) {
            let owned = Box::from_raw(generator.cast::<Generator>());
            cu!(curand::curandDestroyGenerator(owned.raw))
        }
        fn rocrand_set_stream(generator: rocrand_generator, stream: hipStream_t) {
            (*generator.cast::<Generator>()).stream = stream;
            cu!(curand::curandSetStream(raw(generator), stream.cast()))
        }
        fn rocrand_set_seed(generator: rocrand_generator, seed: c_ulonglong) {
            cu!(curand::curandSetPseudoRandomGeneratorSeed(raw(generator), seed))
        }
        fn rocrand_set_offset(generator: rocrand_generator, offset: c_ulonglong) {
            cu!(curand::curandSetGeneratorOffset(raw(generator), offset))
        }
        fn rocrand_generate(generator: rocrand_generator, to: *mut c_uint, len: usize) {
            cu!(curand::curandGenerate(raw(generator), to, len))
        }
        fn rocrand_generate_poisson(generator: rocrand_generator, to: *mut c_uint, len: usize, mean: f64) {
            cu!(curand::curandGeneratePoisson(raw(generator), to, len, mean))
        }
        fn rocrand_generate_uniform(generator: rocrand_generator, to: *mut f32, len: usize) {
            cu!(curand::curandGenerateUniform(raw(generator), to, len))
        }
        fn rocrand_generate_uniform_double(generator: rocrand_generator, to: *mut f64, len: usize) {
            cu!(curand::curandGenerateUniformDouble(raw(generator), to, len))
        }
        fn rocrand_generate_normal(generator: rocrand_generator, to: *mut f32, len: usize, mean: f32, spread: f32) {
            in_pairs(generator, to, len, |raw, to, len| cu!(curand::curandGenerateNormal(raw, to, len, mean, spread)))
        }
        fn rocrand_generate_normal_double(generator: rocrand_generator, to: *mut f64, len: usize, mean: f64, spread: f64) {
            in_pairs(generator, to, len, |raw, to, len| cu!(curand::curandGenerateNormalDouble(raw, to, len, mean, spread)))
        }
        fn rocrand_generate_log_normal(generator: rocrand_generator, to: *mut f32, len: usize, mean: f32, spread: f32) {
            in_pairs(generator, to, len, |raw, to, len| cu!(curand::curandGenerateLogNormal(raw, to, len, mean, spread)))
        }
        fn rocrand_generate_log_normal_double(generator: rocrand_generator, to: *mut f64, len: usize, mean: f64, spread: f64) {
            in_pairs(generator, to, len, |raw, to, len| cu!(curand::curandGenerateLogNormalDouble(raw, to, len, mean, spread)))
        }
    }
}
