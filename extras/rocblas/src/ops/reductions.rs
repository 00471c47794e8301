//! The part of BLAS's level 1 that gives a scalar, on the host or on the device.

use std::ffi::{c_int, c_void};

use binding::ensure;
use hip::DeviceSliceMut;
use rocblas_sys::rocblas_handle;

use super::vectors::paired;
use crate::element::{Element, Scalar};
use crate::error::{Result, named};
use crate::handle::{Handle, with_device_scalars};
use crate::routines::{Host, Strided};
use crate::view::{Vector, VectorMut};

type Routine = unsafe fn(rocblas_handle, c_int, Strided, Strided, *mut c_void) -> Result<()>;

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
        self.reduce("dot", T::dot, [x.into(), y.into()], None)
    }

    /// [`dot`](Self::dot), left on the device.
    pub fn dot_into<'x, 'y, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        result: impl Into<DeviceSliceMut<'r, T>>,
    ) -> Result<()> {
        self.reduce("dot", T::dot, [x.into(), y.into()], Some(result.into()))
            .map(drop)
    }

    /// As [`dot`](Self::dot), with `x` conjugated.
    #[doc(alias = "rocblas_cdotc", alias = "rocblas_zdotc")]
    pub fn dotc<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
    ) -> Result<T> {
        self.reduce("dotc", T::dotc, [x.into(), y.into()], None)
    }

    /// [`dotc`](Self::dotc), left on the device.
    pub fn dotc_into<'x, 'y, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        result: impl Into<DeviceSliceMut<'r, T>>,
    ) -> Result<()> {
        self.reduce("dotc", T::dotc, [x.into(), y.into()], Some(result.into()))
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
        self.reduce("nrm2", T::nrm2, [x.into(); 2], None)
    }

    /// [`nrm2`](Self::nrm2), left on the device.
    pub fn nrm2_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        result: impl Into<DeviceSliceMut<'r, T::Real>>,
    ) -> Result<()> {
        self.reduce("nrm2", T::nrm2, [x.into(); 2], Some(result.into()))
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
        self.reduce("asum", T::asum, [x.into(); 2], None)
    }

    /// [`asum`](Self::asum), left on the device.
    pub fn asum_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        result: impl Into<DeviceSliceMut<'r, T::Real>>,
    ) -> Result<()> {
        self.reduce("asum", T::asum, [x.into(); 2], Some(result.into()))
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
        self.reduce("iamax", T::iamax, [x.into(); 2], None)
            .map(index)
    }

    /// [`iamax`](Self::iamax), left on the device as BLAS counts: from 1, and 0 for no elements.
    pub fn iamax_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        position: impl Into<DeviceSliceMut<'r, i32>>,
    ) -> Result<()> {
        self.reduce("iamax", T::iamax, [x.into(); 2], Some(position.into()))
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
        self.reduce("iamin", T::iamin, [x.into(); 2], None)
            .map(index)
    }

    /// [`iamin`](Self::iamin), left on the device as BLAS counts: from 1, and 0 for no elements.
    pub fn iamin_into<'x, 'r, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        position: impl Into<DeviceSliceMut<'r, i32>>,
    ) -> Result<()> {
        self.reduce("iamin", T::iamin, [x.into(); 2], Some(position.into()))
            .map(drop)
    }

    /// `routine` is one of `T`'s, and gives an `R`. That goes to `target` if there is one, and is
    /// returned if not. A routine of one vector is given it twice.
    fn reduce<T: Scalar, R: Element>(
        &self,
        name: &'static str,
        routine: Routine,
        [x, y]: [Vector<'_, T>; 2],
        target: Option<DeviceSliceMut<'_, R>>,
    ) -> Result<R> {
        named(name, || {
            let (x, y, mut value) = (x.column()?, y.column()?, Host(R::zeroed()));
            let (n, x, y) = (paired(x.shape, y.shape)?, x.read("x"), y.read("y"));
            if let Some(result) = target {
                let len = result.len();
                ensure!(len == 1, ShapeMismatch, "the result has {len} elements");
                let result = VectorMut::from(result).column()?.write("the result");
                // SAFETY: the views have these sizes, and the result is of the routine's type.
                self.run_sized([x, y, result], |raw, [x, y, result]| unsafe {
                    with_device_scalars(raw, || routine(raw, n, x, y, result.0))
                })?;
            } else {
                self.forbid_capture("a result on the host")?;
                let result = (&raw mut value).cast();
                // SAFETY: as above, and rocBLAS waits for the result before it returns.
                self.run_sized([x, y], |raw, [x, y]| unsafe {
                    routine(raw, n, x, y, result)
                })?;
            }
            Ok(value.0)
        })
    }
}

fn index(position: i32) -> Option<usize> {
    usize::try_from(position).ok()?.checked_sub(1)
}
