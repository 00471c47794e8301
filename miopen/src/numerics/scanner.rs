//! The compiled kernels of one device and element type, and the memory that they work in.

use std::sync::Mutex;

use binding::lock;
use hip::{
    Attribute, Device, DeviceBuffer, DeviceSlice, DeviceSliceMut, In, Kernel, LaunchConfig, Module,
    Out, PinnedBuffer, Stream,
};

use super::source::{BLOCK, SOURCE, options_for};
use super::totals::Totals;
use super::walk::{Packed, Plan, Walk};
use crate::compiled::Compiled;
use crate::element::{DataType, Element};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::TensorView;

/// How many times a grid fills the device. Twice evens out the blocks' ends; more only adds merging.
const GRID_FILLS: usize = 2;

/// Enqueues the scan of `tensor`.
pub(super) fn scan<T: Element>(stream: &Stream, tensor: TensorView<'_, T>) -> Result<Scan> {
    let scanner = Scanner::get(stream.device(), T::DATA_TYPE)?;
    let (descriptor, data) = (tensor.descriptor(), tensor.data());
    let plan = Plan::new(descriptor, data.as_raw().addr());
    let bytes = data.slice(..descriptor.extent())?.as_bytes();

    let spare = lock(&scanner.spare).pop();
    let mut scratch = spare.map_or_else(|| scanner.new_scratch(stream), Ok)?;
    // SAFETY: the scanner is for `T`, and a view's slice holds all that its descriptor reaches.
    let launched = unsafe { scanner.launch(stream, bytes, &plan, &mut scratch) };
    let scan = Scan {
        scanner,
        scratch: Some(scratch),
    };
    launched.map(|()| scan)
}

/// An enqueued scan. Dropping it frees its scratch memory for the next.
pub(super) struct Scan {
    scanner: &'static Scanner,
    scratch: Option<Scratch>,
}

impl Scan {
    /// Waits for the stream, unless it is known to be past the scan.
    pub(super) fn totals(&self) -> Result<Totals> {
        let scratch = self.scratch.as_ref().expect("only `drop` takes it");
        Ok(scratch.result.read()?[0])
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        lock(&self.scanner.spare).extend(self.scratch.take());
    }
}

struct Scratch {
    blocks: DeviceBuffer<Totals>,
    /// The kernel writes straight to the host, which saves a copy.
    result: PinnedBuffer<Totals>,
}

type PackedParameters = (In<u8>, Walk, u64, u64, Out<Totals>);

struct Scanner {
    packed: Kernel<PackedParameters>,
    strided: Kernel<(In<u8>, Walk, Out<Totals>)>,
    merge: Kernel<(In<Totals>, u32, Out<Totals>)>,
    /// The largest grids.
    packed_blocks: usize,
    strided_blocks: usize,
    spare: Mutex<Vec<Scratch>>,
}

impl Scanner {
    fn get(device: Device, data_type: DataType) -> Result<&'static Self> {
        static COMPILED: Compiled<Scanner> = Compiled::new();
        COMPILED.get((device, data_type), || Self::compile(device, data_type))
    }

    fn compile(device: Device, data_type: DataType) -> Result<Self> {
        let element = match data_type {
            DataType::F16 => "F16",
            DataType::BF16 => "BF16",
            DataType::F32 => "F32",
            DataType::F64 => "F64",
            DataType::I8 | DataType::I32 | DataType::I64 => {
                let message = format!(
                    "a numerics check takes f16, bf16, f32 or f64; {data_type} has no NaN or infinity"
                );
                return Err(Error::new(ErrorKind::TypeMismatch, message));
            }
        };
        let module = Module::compile_with(device, SOURCE, &options_for(element))
            .map_err(|error| Error::from(error).context("building the numerics kernel"))?;
        let (packed, strided) = (
            module.kernel("scan_packed")?,
            module.kernel("scan_strided")?,
        );
        let processors = device.attribute(Attribute::MultiprocessorCount)? as usize;
        let largest_grid = |resident: u32| (GRID_FILLS * processors * resident as usize).max(1);
        Ok(Self {
            packed_blocks: largest_grid(packed.occupancy().max_active_blocks(BLOCK as u32)?),
            strided_blocks: largest_grid(strided.occupancy().max_active_blocks(BLOCK as u32)?),
            packed,
            strided,
            merge: module.kernel("merge_blocks")?,
            spare: Mutex::default(),
        })
    }

    fn new_scratch(&self, stream: &Stream) -> Result<Scratch> {
        Ok(Scratch {
            blocks: stream.zeros(self.packed_blocks.max(self.strided_blocks))?,
            result: PinnedBuffer::zeros(stream.device(), 1)?,
        })
    }

    /// # Safety
    /// `data` holds aligned elements of this scanner's type, and `plan` was made for them.
    unsafe fn launch(
        &self,
        stream: &Stream,
        data: DeviceSlice<'_, u8>,
        plan: &Plan,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Scratch {
            blocks: partial,
            result,
        } = scratch;
        let largest = match plan.packed {
            Some(_) => self.packed_blocks,
            None => self.strided_blocks,
        };
        let blocks = plan.useful_blocks().min(largest as u64) as u32;
        let grid = |blocks: u32| LaunchConfig::new(blocks, BLOCK as u32);
        let out: DeviceSliceMut<'_, _> = if blocks == 1 {
            (&mut *result).into()
        } else {
            (&mut *partial).into()
        };
        // SAFETY: the types are those of kernel.hip. A scan reads only the elements of the plan, and
        // writes one `Totals` for each block, for which `out` has room. The merge reads just those.
        unsafe {
            match plan.packed {
                Some(Packed { head, vectors }) => {
                    self.packed
                        .launch(stream, grid(blocks), (data, plan.walk, head, vectors, out))
                }
                None => self
                    .strided
                    .launch(stream, grid(blocks), (data, plan.walk, out)),
            }?;
            if blocks > 1 {
                self.merge
                    .launch(stream, grid(1), (&*partial, blocks, result))?;
            }
        }
        Ok(())
    }
}
