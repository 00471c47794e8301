//! What every operation does around its C call: device checks, ordering and numerics checks.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null_mut;

use half::{bf16, f16};
use hip::{Copy2d, DeviceSlice, DeviceSliceMut};
use miopen_sys::miopenHandle_t;

use super::require;
use crate::element::{DataType, Element};
use crate::error::{ErrorKind, Result};
use crate::handle::Handle;
use crate::numerics::{NumericsMode, NumericsOptions, check_numerics};
use crate::report::Role;
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// A multiple of this many elements fills whole blocks in MIOpen's element-wise kernels: 256 threads
/// take up to 4 each.
pub(super) const WHOLE_BLOCKS: usize = 1024;

/// The part of each operand that [`Operation::run_padded`] works on, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) start: usize,
    pub(super) count: usize,
    pub(super) width: usize,
    pub(super) padded_width: usize,
}

/// Memory that a call touches, with the element type erased.
pub(super) struct Operand<'a> {
    name: &'static str,
    /// `None` for memory whose contents are MIOpen's own business.
    descriptor: Option<Cow<'a, TensorDescriptor>>,
    data: Data<'a>,
}

enum Data<'a> {
    Absent,
    Read(DeviceSlice<'a, u8>),
    Written(DeviceSliceMut<'a, u8>),
    Updated(DeviceSliceMut<'a, u8>),
}

impl<'a> Operand<'a> {
    /// Reaches MIOpen as a null pointer.
    pub(super) const ABSENT: Self = Self {
        name: "",
        descriptor: None,
        data: Data::Absent,
    };

    #[inline(always)]
    pub(super) fn input<T: Element>(name: &'static str, view: TensorView<'a, T>) -> Self {
        Self {
            name,
            descriptor: Some(Cow::Owned(*view.descriptor())),
            data: Data::Read(view.data().as_bytes()),
        }
    }

    #[inline(always)]
    pub(super) fn output<T: Element>(name: &'static str, view: TensorViewMut<'a, T>) -> Self {
        Self {
            name,
            descriptor: Some(Cow::Owned(*view.descriptor())),
            data: Data::Written(view.into_data().into_bytes()),
        }
    }

    /// Both an input and an output.
    #[inline(always)]
    pub(super) fn updated<T: Element>(name: &'static str, view: TensorViewMut<'a, T>) -> Self {
        Self {
            name,
            descriptor: Some(Cow::Owned(*view.descriptor())),
            data: Data::Updated(view.into_data().into_bytes()),
        }
    }

    /// An input and an output of one shape, which is not copied: that would show beside a small kernel.
    #[inline(always)]
    pub(super) fn x_and_y<T: Element>(
        x: &'a TensorView<'_, T>,
        y: DeviceSliceMut<'a, T>,
    ) -> [Self; 2] {
        let operand = |name, data| Self {
            name,
            descriptor: Some(Cow::Borrowed(x.descriptor())),
            data,
        };
        [
            operand("x", Data::Read(x.data().as_bytes())),
            operand("y", Data::Written(y.into_bytes())),
        ]
    }

    pub(super) fn scratch(name: &'static str, bytes: impl Into<DeviceSliceMut<'a, u8>>) -> Self {
        Self {
            name,
            descriptor: None,
            data: Data::Written(bytes.into()),
        }
    }

    pub(super) fn saved(name: &'static str, bytes: impl Into<DeviceSlice<'a, u8>>) -> Self {
        Self {
            name,
            descriptor: None,
            data: Data::Read(bytes.into()),
        }
    }

    /// The operand, if it is a tensor with the type, dimensions and layout of `expected`.
    #[inline(always)]
    pub(super) fn fitting(self, expected: &TensorDescriptor) -> Result<Self> {
        if let Some(descriptor) = &self.descriptor {
            require::same(self.name, descriptor, expected)?;
        }
        Ok(self)
    }

    pub(super) fn reborrow(&mut self) -> Operand<'_> {
        let data = match &mut self.data {
            Data::Absent => Data::Absent,
            Data::Read(bytes) => Data::Read(*bytes),
            Data::Written(bytes) => Data::Written(bytes.reborrow()),
            Data::Updated(bytes) => Data::Updated(bytes.reborrow()),
        };
        Operand {
            name: self.name,
            descriptor: self.descriptor.as_deref().map(Cow::Borrowed),
            data,
        }
    }

    fn bytes_as(&self, role: Role) -> Option<DeviceSlice<'_, u8>> {
        match (&self.data, role) {
            (Data::Read(bytes), Role::Input) => Some(*bytes),
            (Data::Written(bytes), Role::Output) | (Data::Updated(bytes), _) => Some(bytes.into()),
            _ => None,
        }
    }

    #[inline(always)]
    fn erased(&mut self) -> binding::Operand<'_> {
        match &mut self.data {
            Data::Absent => binding::Operand::ABSENT,
            Data::Read(bytes) => binding::Operand::read(self.name, *bytes),
            Data::Written(bytes) | Data::Updated(bytes) => {
                binding::Operand::write(self.name, bytes)
            }
        }
    }
}

/// One call of a public method.
pub(super) struct Operation<'h> {
    handle: &'h Handle,
    name: &'static str,
}

impl<'h> Operation<'h> {
    /// Runs `body`, and puts the operation's name in front of its error.
    #[inline(always)]
    pub(super) fn perform<R>(
        handle: &'h Handle,
        name: &'static str,
        body: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        body(&Self { handle, name }).map_err(|error| match error.kind() {
            // A report has the name already.
            ErrorKind::Numerics => error,
            _ => error.context(handle.labelled(name)),
        })
    }

    pub(super) fn handle(&self) -> &'h Handle {
        self.handle
    }

    /// Queues `work`, which gets the C handle and the operands' addresses.
    #[inline(always)]
    pub(super) fn run<const N: usize>(
        &self,
        mut operands: [Operand<'_>; N],
        work: impl FnOnce(miopenHandle_t, [*mut c_void; N]) -> Result<()>,
    ) -> Result<()> {
        self.run_borrowed(&mut operands, work)
    }

    /// As [`run`](Self::run), without moving the operands, which are large.
    #[inline(always)]
    pub(super) fn run_borrowed<const N: usize>(
        &self,
        operands: &mut [Operand<'_>; N],
        work: impl FnOnce(miopenHandle_t, [*mut c_void; N]) -> Result<()>,
    ) -> Result<()> {
        self.check(operands, Role::Input)?;
        let mut erased = [binding::Operand::ABSENT; N];
        for (place, operand) in erased.iter_mut().zip(&mut *operands) {
            *place = operand.erased();
        }
        self.handle.run(erased, work)?;
        self.check(operands, Role::Output)
    }

    /// Like [`run`](Self::run), on copies in the workspace whose rows are padded with arbitrary
    /// values. It is for a capture that would drop a partial block.
    pub(super) fn run_padded<const N: usize>(
        &self,
        mut operands: [Operand<'_>; N],
        rows: Rows,
        work: impl FnOnce(miopenHandle_t, [*mut c_void; N]) -> Result<()>,
    ) -> Result<()> {
        // Copies reach any device, so the usual refusals come first.
        self.run_borrowed(&mut operands, |_, _| Ok(()))?;
        let (stream, size) = (self.handle.stream(), rows.count * rows.padded_width);
        let shape = Copy2d::new(rows.width, rows.count);
        let mut workspace = self.handle.workspace(N * size)?;
        for (n, operand) in operands.iter().enumerate() {
            if let Some(bytes) = operand.bytes_as(Role::Input) {
                let (from, to) = (bytes.slice(rows.start..)?, workspace.slice_mut(n * size..)?);
                stream.copy_2d(from, to, shape.target_pitch(rows.padded_width))?;
            }
        }
        let copies = Operand::scratch("the workspace", &mut *workspace);
        self.run([copies], |raw, [copies]| {
            let copy = |n: usize| match operands[n].data {
                Data::Absent => null_mut(),
                _ => copies.wrapping_byte_add(n * size),
            };
            work(raw, std::array::from_fn(copy))
        })?;
        for (n, operand) in operands.into_iter().enumerate() {
            if let Data::Written(bytes) | Data::Updated(bytes) = operand.data {
                let (from, to) = (
                    workspace.slice(n * size..)?,
                    bytes.into_slice(rows.start..)?,
                );
                stream.copy_2d(from, to, shape.source_pitch(rows.padded_width))?;
            }
        }
        Ok(())
    }

    /// Checks the numerics of the tensors that have this role, if the handle asks for that.
    #[inline(always)]
    fn check(&self, operands: &[Operand<'_>], role: Role) -> Result<()> {
        match self.handle.numerics_mode() {
            mode if mode.is_empty() => Ok(()),
            mode => self.check_in(mode, operands, role),
        }
    }

    #[cold]
    fn check_in(&self, mode: NumericsMode, operands: &[Operand<'_>], role: Role) -> Result<()> {
        for operand in operands {
            let (Some(descriptor), Some(bytes)) = (
                operand.descriptor.as_deref().copied(),
                operand.bytes_as(role),
            ) else {
                continue;
            };
            let check = match descriptor.data_type() {
                DataType::F16 => Self::check_as::<f16>,
                DataType::BF16 => Self::check_as::<bf16>,
                DataType::F32 => Self::check_as::<f32>,
                DataType::F64 => Self::check_as::<f64>,
                DataType::I8 | DataType::I32 | DataType::I64 => continue,
            };
            let name = self
                .handle
                .labelled(&format!("{}: {}", self.name, operand.name));
            check(
                self,
                descriptor,
                bytes,
                NumericsOptions::new().mode(mode).role(role).name(name),
            )?;
        }
        Ok(())
    }

    fn check_as<T: Element>(
        &self,
        descriptor: TensorDescriptor,
        bytes: DeviceSlice<'_, u8>,
        options: NumericsOptions,
    ) -> Result<()> {
        check_numerics(
            self.handle.stream(),
            TensorView::new(descriptor, bytes.cast::<T>()?)?,
            options,
        )
        .map(drop)
    }
}
