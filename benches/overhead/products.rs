//! Matrix products: the host's time for a small one, and the device's for a large one.

use std::{ffi::c_void, time::Duration};

use cudarc::cublas::{
    CudaBlas, Gemm, GemmConfig, result as cublas,
    sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cublasOperation_t, cudaDataType},
};
use rocm::{
    hip::{DeviceBuffer, Stream},
    rocblas::{DataType, Handle, Matrix, MatrixMut, ProductOf, bf16, sys},
};

use crate::{
    harness::{Bench, Contender, Result, time},
    rig::Rig,
};

const ONE: *const c_void = std::ptr::from_ref(&1f32).cast();
const ZERO: *const c_void = std::ptr::from_ref(&0f32).cast();

/// `c = a · b` for square matrices. Every contender gives the library the same problem.
pub(crate) struct Product<T> {
    blas: Handle,
    size: usize,
    a: DeviceBuffer<T>,
    b: DeviceBuffer<T>,
    c: DeviceBuffer<T>,
}

impl<T: ProductOf<T, Compute = f32>> Product<T> {
    /// The values are random, since zeros draw less power and so run faster.
    pub(crate) fn new(stream: &Stream, size: usize, convert: fn(f32) -> T) -> Result<Self> {
        let mut rng = testkit::Rng::new(1);
        let values: Vec<_> = (0..size * size)
            .map(|_| convert(rng.signed_unit()))
            .collect();
        Ok(Self {
            blas: Handle::new(stream)?,
            size,
            a: stream.upload(&values)?,
            b: stream.upload(&values)?,
            c: stream.zeros(size * size)?,
        })
    }

    /// Repeats the product through `repeat`, with views that are made once.
    #[inline(always)]
    pub(crate) fn ours<R>(
        &mut self,
        repeat: impl FnOnce(&mut dyn FnMut() -> Result<()>) -> Result<R>,
    ) -> Result<R> {
        let size = self.size;
        let (a, b) = (
            Matrix::column_major(&self.a, size, size)?,
            Matrix::column_major(&self.b, size, size)?,
        );
        let mut c = MatrixMut::column_major(&mut self.c, size, size)?;
        repeat(&mut || Ok(self.blas.matmul(a, b, c.reborrow())?))
    }

    /// One product, with its views.
    pub(crate) fn ours_with_views(&mut self) -> Result<()> {
        let size = self.size;
        let a = Matrix::column_major(&self.a, size, size)?;
        let b = Matrix::column_major(&self.b, size, size)?;
        Ok(self
            .blas
            .matmul(a, b, MatrixMut::column_major(&mut self.c, size, size)?)?)
    }

    pub(crate) fn rocblas(&self) -> Result<()> {
        let (n, none) = (
            self.size as i32,
            sys::rocblas_operation::rocblas_operation_none,
        );
        let [a, b, c] = [&self.a, &self.b, &self.c].map(|matrix| matrix.as_raw().cast());
        let (element, sums) = (T::DATA_TYPE.as_raw(), DataType::F32.as_raw());
        let algorithm = sys::rocblas_gemm_algo::rocblas_gemm_algo_standard;
        // SAFETY: the three matrices have this size, and only the handle's stream uses them.
        let status = unsafe {
            sys::rocblas_gemm_ex(
                self.blas.as_raw(),
                none,
                none,
                n,
                n,
                n,
                ONE,
                a,
                element,
                n,
                b,
                element,
                n,
                ZERO,
                c,
                element,
                n,
                c,
                element,
                n,
                sums,
                algorithm,
                0,
                0,
            )
        }?;
        match status {
            sys::rocblas_status::rocblas_status_success => Ok(()),
            _ => Err(format!("rocblas_gemm_ex failed: {status:?}").into()),
        }
    }

    /// # Safety
    ///
    /// `handle` is live, and its stream is synchronised before another uses the matrices.
    unsafe fn cublas(&self, handle: cublasHandle_t) -> Result<()> {
        let (n, none) = (self.size as i32, cublasOperation_t::CUBLAS_OP_N);
        let [a, b, c] = [&self.a, &self.b, &self.c].map(|matrix| matrix.as_raw().cast());
        let element = match T::DATA_TYPE {
            DataType::BF16 => cudaDataType::CUDA_R_16BF,
            _ => cudaDataType::CUDA_R_32F,
        };
        let (sums, algorithm) = (
            cublasComputeType_t::CUBLAS_COMPUTE_32F,
            cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        );
        // SAFETY: the three matrices have this size, and the caller vouches for the rest.
        Ok(unsafe {
            cublas::gemm_ex(
                handle, none, none, n, n, n, ONE, a, element, n, b, element, n, ZERO, c, element,
                n, sums, algorithm,
            )
        }?)
    }
}

/// Times `repeats` products: the calls alone or, with `to_the_end`, until the device is done.
fn compare<T: ProductOf<T, Compute = f32>>(
    bench: &mut Bench,
    rig: &Rig,
    job: &str,
    (repeats, to_the_end): (usize, bool),
    product: Product<T>,
    cudarc: Option<Contender<'_>>,
) -> Result<()> {
    let stream = product.blas.stream().clone();
    let finish = |calls: Duration| {
        let wait = time(1, || Ok(stream.synchronize()?))?;
        Ok(if to_the_end { calls + wait } else { calls })
    };
    let cublas = rig
        .cudarc
        .as_ref()
        .map(|_| cublas::create_handle())
        .transpose()?;
    if let Some(handle) = cublas {
        // SAFETY: the handle is new, and is destroyed before the stream.
        unsafe { cublas::set_stream(handle, stream.as_raw().cast()) }?;
    }
    let product = std::cell::RefCell::new(product);
    let mut raw = || {
        let product = product.borrow();
        finish(match cublas {
            // SAFETY: the handle is on the product's stream.
            Some(handle) => time(repeats, || unsafe { product.cublas(handle) })?,
            None => time(repeats, || product.rocblas())?,
        })
    };
    let mut ours = || {
        let mut product = product.borrow_mut();
        finish(time(repeats, || product.ours_with_views())?)
    };
    let mut cudarc = cudarc.map(|contender| move || contender());
    bench.compare(
        job,
        repeats,
        &mut raw,
        &mut ours,
        cudarc.as_mut().map(|contender| contender as _),
    )?;
    // SAFETY: this is the handle's last use.
    Ok(cublas.map_or(Ok(()), |handle| unsafe { cublas::destroy_handle(handle) })?)
}

pub(crate) fn small(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (job, repeats) = ("GEMM of 64 x 64 in f32", bench.size(200, 2));
    if !bench.wants(job) {
        return Ok(());
    }
    let product = Product::new(&Stream::new(rig.device)?, 64, |value| value)?;
    let Some(cudarc) = &rig.cudarc else {
        return compare(bench, rig, job, (repeats, false), product, None);
    };
    let stream = cudarc.context.new_stream()?;
    let (blas, zeros) = (CudaBlas::new(stream.clone())?, || {
        stream.alloc_zeros::<f32>(64 * 64)
    });
    let (a, b, mut c, none) = (zeros()?, zeros()?, zeros()?, cublasOperation_t::CUBLAS_OP_N);
    let config = GemmConfig {
        transa: none,
        transb: none,
        m: 64,
        n: 64,
        k: 64,
        alpha: 1.0,
        lda: 64,
        ldb: 64,
        beta: 0.0,
        ldc: 64,
    };
    let mut theirs = || {
        let calls = time(repeats, || {
            // SAFETY: the three matrices have this size.
            Ok(unsafe { blas.gemm(config, &a, &b, &mut c) }?)
        })?;
        Ok(stream.synchronize().map(|()| calls)?)
    };
    compare(
        bench,
        rig,
        job,
        (repeats, false),
        product,
        Some(&mut theirs),
    )
}

pub(crate) fn large(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (size, repeats) = (bench.size(8192, 64), 4);
    let job = &format!("GEMM of {size} x {size} in bf16");
    if !bench.wants(job) {
        return Ok(());
    }
    let new = || Product::new(&Stream::new(rig.device)?, size, bf16::from_f32);
    let Some(cudarc) = &rig.cudarc else {
        return compare(bench, rig, job, (repeats, true), new()?, None);
    };
    // cudarc's handle and stream, and the call that its `Gemm<bf16>` makes.
    let (stream, own) = (cudarc.context.new_stream()?, new()?);
    let blas = CudaBlas::new(stream.clone())?;
    own.blas.stream().synchronize()?;
    let mut theirs = || {
        // SAFETY: the matrices are this contender's own, and it waits for its stream.
        let calls = time(repeats, || unsafe { own.cublas(*blas.handle()) })?;
        Ok(calls + time(1, || Ok(stream.synchronize()?))?)
    };
    compare(bench, rig, job, (repeats, true), new()?, Some(&mut theirs))
}
