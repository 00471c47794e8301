//! The part of BLAS's level 1 that gives a scalar, on the host or on the device.

use std::ffi::{c_int, c_void};

use binding::{Operand, ensure};
use hip::DeviceSliceMut;
use rocblas_sys::rocblas_handle;

use super::vectors::paired;
use crate::element::{Element, Scalar};
use crate::error::{Result, named};
use crate::handle::{Handle, with_device_scalars};
use crate::routines::{Host, Strided};
use crate::view::{Argument, Vector, VectorMut};

type Unary = unsafe fn(rocblas_handle, c_int, Strided, *mut c_void) -> Result<()>;
type Binary = unsafe fn(rocblas_handle, c_int, Strided, Strided, *mut c_void) -> Result<()>;

/// Where a result goes: into a slice of one element or, with `None`, to the host.
type Target<'a, R> = Option<DeviceSliceMut<'a, R>>;

/// A method that returns its result waits for the stream, and fails with `Capture` during a
/// capture. Its twin with `_into` does neither: it writes to a slice, which must have one element.
impl Handle {
    /// The sum of `x[i] · y[i]`.
    #[doc(
        alias = "rocblas_sdot",
        alias = "rocblas_ddot",
        alias = "rocblas_cdotu",
        alias = "rocblas_zdotu"
    )]
    pub fn dot<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
    ) -> Result<T> {
        self.binary("dot", T::dot, x.into(), y.into(), None)
    }

    /// [`dot`](Self::dot), left on the device.
    pub fn dot_into<'x, 'y, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        result: impl Into<DeviceSliceMut<'r, T>>,
    ) -> Result<()> {
        self.binary("dot", T::dot, x.into(), y.into(), Some(result.into()))
            .map(drop)
    }

    /// As [`dot`](Self::dot), with `x` conjugated.
    #[doc(alias = "rocblas_cdotc", alias = "rocblas_zdotc")]
    pub fn dotc<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
    ) -> Result<T> {
        self.binary("dotc", T::dotc, x.into(), y.into(), None)
    }

    /// [`dotc`](Self::dotc), left on the device.
    pub fn dotc_into<'x, 'y, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        result: impl Into<DeviceSliceMut<'r, T>>,
    ) -> Result<()> {
        self.binary("dotc", T::dotc, x.into(), y.into(), Some(result.into()))
            .map(drop)
    }

    /// The Euclidean norm.
    #[doc(
        alias = "rocblas_snrm2",
        alias = "rocblas_dnrm2",
        alias = "rocblas_scnrm2",
        alias = "rocblas_dznrm2"
    )]
    pub fn nrm2<'x, T: Scalar>(&self, x: impl Into<Vector<'x, T>>) -> Result<T::Real> {
        self.unary("nrm2", T::nrm2, x.into(), None)
    }

    /// [`nrm2`](Self::nrm2), left on the device.
    pub fn nrm2_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        result: impl Into<DeviceSliceMut<'r, T::Real>>,
    ) -> Result<()> {
        self.unary("nrm2", T::nrm2, x.into(), Some(result.into()))
            .map(drop)
    }

    /// The sum of the magnitudes. BLAS takes that of a complex number to be `|re| + |im|`.
    #[doc(
        alias = "rocblas_sasum",
        alias = "rocblas_dasum",
        alias = "rocblas_scasum",
        alias = "rocblas_dzasum"
    )]
    pub fn asum<'x, T: Scalar>(&self, x: impl Into<Vector<'x, T>>) -> Result<T::Real> {
        self.unary("asum", T::asum, x.into(), None)
    }

    /// [`asum`](Self::asum), left on the device.
    pub fn asum_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        result: impl Into<DeviceSliceMut<'r, T::Real>>,
    ) -> Result<()> {
        self.unary("asum", T::asum, x.into(), Some(result.into()))
            .map(drop)
    }

    /// The index, from 0, of the first element with the largest magnitude as [`asum`](Self::asum)
    /// takes it. `None` if there are no elements.
    #[doc(
        alias = "rocblas_isamax",
        alias = "rocblas_idamax",
        alias = "rocblas_icamax",
        alias = "rocblas_izamax"
    )]
    pub fn iamax<'x, T: Scalar>(&self, x: impl Into<Vector<'x, T>>) -> Result<Option<usize>> {
        self.unary("iamax", T::iamax, x.into(), None).map(index)
    }

    /// [`iamax`](Self::iamax), left on the device as BLAS counts: from 1, and 0 for no elements.
    pub fn iamax_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        position: impl Into<DeviceSliceMut<'r, i32>>,
    ) -> Result<()> {
        self.unary("iamax", T::iamax, x.into(), Some(position.into()))
            .map(drop)
    }

    /// As [`iamax`](Self::iamax), for the smallest magnitude.
    #[doc(
        alias = "rocblas_isamin",
        alias = "rocblas_idamin",
        alias = "rocblas_icamin",
        alias = "rocblas_izamin"
    )]
    pub fn iamin<'x, T: Scalar>(&self, x: impl Into<Vector<'x, T>>) -> Result<Option<usize>> {
        self.unary("iamin", T::iamin, x.into(), None).map(index)
    }

    /// [`iamin`](Self::iamin), left on the device as BLAS counts: from 1, and 0 for no elements.
    pub fn iamin_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        position: impl Into<DeviceSliceMut<'r, i32>>,
    ) -> Result<()> {
        self.unary("iamin", T::iamin, x.into(), Some(position.into()))
            .map(drop)
    }

    /// `routine` is one of `T`'s, and its result an `R`.
    fn unary<T: Scalar, R: Element>(
        &self,
        name: &'static str,
        routine: Unary,
        x: Vector<'_, T>,
        target: Target<'_, R>,
    ) -> Result<R> {
        named(name, || {
            let x = x.column()?;
            let inputs = [x.read("x"), (Operand::ABSENT, 0)];
            // SAFETY: the view has this size, and the result is of the routine's type.
            self.reduce(inputs, target, |raw, [input, _], result| unsafe {
                routine(raw, x.shape.rows, input, result)
            })
        })
    }

    fn binary<T: Scalar>(
        &self,
        name: &'static str,
        routine: Binary,
        x: Vector<'_, T>,
        y: Vector<'_, T>,
        target: Target<'_, T>,
    ) -> Result<T> {
        named(name, || {
            let (x, y) = (x.column()?, y.column()?);
            let (n, inputs) = (paired(x.shape, y.shape)?, [x.read("x"), y.read("y")]);
            // SAFETY: the views have these sizes, and the result is of their type.
            self.reduce(inputs, target, |raw, [x, y], result| unsafe {
                routine(raw, n, x, y, result)
            })
        })
    }

    /// Gives `work` the result's address last. What it returns is 0 if that is on the device.
    fn reduce<R: Element>(
        &self,
        [x, y]: [Argument<'_>; 2],
        target: Target<'_, R>,
        work: impl Fn(rocblas_handle, [Strided; 2], *mut c_void) -> Result<()>,
    ) -> Result<R> {
        let mut value = Host(R::zeroed());
        if let Some(result) = target {
            let len = result.len();
            ensure!(len == 1, ShapeMismatch, "the result has {len} elements");
            let result = VectorMut::from(result).column()?.write("the result");
            // SAFETY: the handle is alive.
            self.run_sized([x, y, result], |raw, [x, y, result]| unsafe {
                with_device_scalars(raw, || work(raw, [x, y], result.0))
            })?;
        } else {
            self.forbid_capture("a result on the host")?;
            // rocBLAS waits for it before it returns.
            let result = (&raw mut value).cast();
            self.run_sized([x, y], |raw, inputs| work(raw, inputs, result))?;
        }
        Ok(value.0)
    }
}

fn index(position: i32) -> Option<usize> {
    usize::try_from(position).ok()?.checked_sub(1)
}
