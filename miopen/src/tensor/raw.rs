//! MIOpen's own form of a tensor descriptor.

use std::ffi::c_int;

use binding::{Owned, adopt, call, create, ensure};
use miopen_sys::{miopenDataType_t, miopenTensorDescriptor, miopenTensorDescriptor_t};

use super::descriptor::TensorDescriptor;
use crate::element::DataType;
use crate::error::{Error, ErrorKind, Result};

/// A C tensor descriptor, for calls through [`sys`](crate::sys). See [`TensorDescriptor::to_raw`].
#[derive(Debug)]
pub struct RawTensorDescriptor(Owned<miopenTensorDescriptor>);

impl RawTensorDescriptor {
    /// Takes over a descriptor that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a live descriptor that nothing else destroys.
    pub unsafe fn from_raw(raw: miopenTensorDescriptor_t) -> Self {
        // SAFETY: the caller gives up the descriptor.
        Self(unsafe { adopt!(raw, miopenDestroyTensorDescriptor) })
    }

    /// Gives up the C handle, which the caller must then destroy.
    ///
    /// ```
    /// use miopen::{DataType, RawTensorDescriptor, TensorDescriptor};
    ///
    /// let matrix = TensorDescriptor::new(DataType::F32, &[2, 3])?;
    /// let raw = matrix.to_raw()?.into_raw();
    /// // SAFETY: the descriptor was just given up, and is alive until its new owner is dropped.
    /// unsafe {
    ///     let owner = RawTensorDescriptor::from_raw(raw);
    ///     assert_eq!(TensorDescriptor::from_raw(owner.as_raw())?, matrix);
    /// }
    /// # Ok::<(), miopen::Error>(())
    /// ```
    pub fn into_raw(self) -> miopenTensorDescriptor_t {
        self.0.into_raw()
    }

    /// The C handle, valid until this value is dropped.
    pub fn as_raw(&self) -> miopenTensorDescriptor_t {
        self.0.as_raw()
    }
}

impl TensorDescriptor {
    /// The most elements, gaps included, of a tensor that is given to MIOpen.
    ///
    /// Its kernels index with `int`, and their loops go up to a whole grid past the end.
    pub const MAX_MIOPEN_EXTENT: usize = (1 << 31) - (1 << 24);

    /// Makes the C descriptor. MIOpen has no empty tensors and no strides of 0.
    #[doc(
        alias = "miopenCreateTensorDescriptor",
        alias = "miopenDestroyTensorDescriptor"
    )]
    pub fn to_raw(&self) -> Result<RawTensorDescriptor> {
        self.require_indexable()?;
        let (mut lengths, mut strides) = ([1; Self::MAX_RANK], [1; Self::MAX_RANK]);
        for (axis, (&dim, &stride)) in self.lengths().iter().zip(self.strides()).enumerate() {
            ensure!(
                stride > 0 || dim == 1,
                NotSupported,
                "MIOpen has no strides of 0, as in {self}"
            );
            // Only a dimension of 1 can have a stride beyond the extent, and there it is not used.
            (lengths[axis], strides[axis]) = (
                dim as c_int,
                stride.clamp(1, Self::MAX_MIOPEN_EXTENT) as c_int,
            );
        }
        let rank = self.rank().max(1) as c_int;
        // SAFETY: the functions are a pair, and both arrays have at least `rank` entries.
        unsafe {
            let raw = create!(
                miopenCreateTensorDescriptor(),
                miopenDestroyTensorDescriptor
            )?;
            call!(miopenSetTensorDescriptor(
                raw.as_raw(),
                self.data_type().as_raw(),
                rank,
                lengths.as_ptr(),
                strides.as_ptr()
            ))?;
            Ok(RawTensorDescriptor(raw))
        }
    }

    /// Copies a C descriptor, which stays the caller's.
    ///
    /// # Safety
    /// `raw` is a live descriptor that no other thread is using.
    #[doc(
        alias = "miopenGetTensorDescriptor",
        alias = "miopenGetTensorDescriptorSize",
        alias = "miopenGet4dTensorDescriptor"
    )]
    pub unsafe fn from_raw(raw: miopenTensorDescriptor_t) -> Result<Self> {
        let mut rank = 0;
        // SAFETY: the caller vouches for the descriptor.
        unsafe { call!(miopenGetTensorDescriptorSize(raw, &mut rank)) }?;
        let (mut lengths, mut strides) = (vec![0; rank as usize], vec![0; rank as usize]);
        let mut data_type = miopenDataType_t::miopenFloat;
        // SAFETY: as above, and both vectors have `rank` entries.
        unsafe {
            call!(miopenGetTensorDescriptor(
                raw,
                &mut data_type,
                lengths.as_mut_ptr(),
                strides.as_mut_ptr()
            ))
        }?;
        let data_type = DataType::from_raw(data_type).ok_or_else(|| {
            Error::new(
                ErrorKind::NotSupported,
                format!("MIOpen's data type {} has no Rust type", data_type.0),
            )
        })?;
        let widen = |values: Vec<c_int>| Vec::from_iter(values.into_iter().map(|v| v as usize));
        Self::with_strides(data_type, &widen(lengths), &widen(strides))
    }

    pub(crate) fn require_indexable(&self) -> Result<()> {
        const LIMIT: usize = TensorDescriptor::MAX_MIOPEN_EXTENT;
        ensure!(
            !self.is_empty(),
            NotSupported,
            "MIOpen has no empty tensors, such as {self}"
        );
        ensure!(
            self.len().max(self.extent()) <= LIMIT,
            TooLarge,
            "MIOpen indexes at most {LIMIT} elements, fewer than {self} has; split the batch"
        );
        Ok(())
    }
}
