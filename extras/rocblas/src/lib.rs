//! Safe bindings to rocBLAS, AMD's dense linear algebra.
//!
//! A [`Handle`] is rocBLAS on one [`hip::Stream`]. A [`Matrix`] or a [`Vector`] is a view of device
//! memory that knows its shape, so no call takes a size, a leading dimension or a transposition.
//!
//! ```
//! use rocblas::{Handle, Matrix, MatrixMut};
//!
//! let stream = hip::Stream::new(hip::Device::new(0)?)?;
//! let blas = Handle::new(&stream)?;
//! let values = stream.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let mut product = stream.zeros::<f32>(4)?;
//!
//! let a = Matrix::row_major(&values, 2, 3)?;
//! blas.matmul(a, a.t(), MatrixMut::row_major(&mut product, 2, 2)?)?;
//! assert_eq!(stream.download(&product)?, [14.0, 32.0, 32.0, 77.0]);
//! # Ok::<(), rocblas::Error>(())
//! ```
//!
//! | For | Use |
//! |---|---|
//! | Matrix products: plain, batched, of mixed precision | [`Handle::gemm`], [`Handle::matmul`] |
//! | Other work on matrices | [`Handle::trsm`], [`Handle::syrk`], [`Handle::geam`] |
//! | A matrix and vectors | [`Handle::gemv`], [`Handle::ger`] |
//! | Vectors | [`Handle::axpy`], [`Handle::dot`], [`Handle::nrm2`] and their neighbours |
//! | Anything else | [`sys`], through [`Handle::enqueue`] |
//!
//! # Errors
//!
//! Match on [`Error::kind`]. Besides the kinds that it lists, every operation can give
//! [`DeviceMismatch`](ErrorKind::DeviceMismatch) for another device's memory,
//! [`NotSupported`](ErrorKind::NotSupported) where the device has no kernel for the types, and
//! [`OutOfMemory`](ErrorKind::OutOfMemory) if the workspace cannot grow. The handle stays usable.

mod element;
mod error;
mod handle;
mod kernels;
mod ops;
mod routines;
mod view;

pub use element::{DataType, Element, ProductOf, Scalar};
pub use error::{Error, ErrorKind, Result};
pub use handle::{Handle, HandleOptions};
pub use hip;
pub use hip::half::{bf16, f16};
pub use num_complex::{self, Complex32, Complex64};
pub use ops::{Diagonal, Side, Triangle};
pub use rocblas_sys as sys;
pub use view::{Layout, Matrix, MatrixMut, MatrixView, Vector, VectorMut, VectorView};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide/rocblas.md")]
struct Guide;
