//! What a forward pass keeps for its backward pass.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use binding::ensure;
use hip::DeviceBuffer;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;

/// What a layer's `forward_training` keeps for its `backward`: indices, a mask or statistics.
///
/// Give each layer one of its own, and reuse it at every step: it allocates only when it has to
/// grow.
///
/// # Errors
/// `backward` fails with [`ErrorKind::ShapeMismatch`] for a reserve that another kind of layer or
/// another shape filled, and with [`ErrorKind::InvalidValue`] for an empty one or other settings.
#[derive(Debug, Default)]
pub struct Reserve {
    buffer: Option<DeviceBuffer<u8>>,
    origin: Option<Origin>,
}

/// The pass that filled a reserve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Origin {
    layer: &'static str,
    input: TensorDescriptor,
    settings: u64,
    bytes: usize,
}

impl Origin {
    pub(super) fn new(
        layer: &'static str,
        input: &TensorDescriptor,
        settings: impl Hash,
        bytes: usize,
    ) -> Self {
        let settings = BuildHasherDefault::<DefaultHasher>::default().hash_one(settings);
        Self {
            layer,
            input: *input,
            settings,
            bytes,
        }
    }
}

impl Reserve {
    /// An empty reserve.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `forward` write at least the origin's bytes. If it fails, the reserve is empty.
    pub(super) fn fill(
        &mut self,
        handle: &Handle,
        origin: Origin,
        forward: impl FnOnce(&mut DeviceBuffer<u8>) -> Result<()>,
    ) -> Result<()> {
        self.origin = None;
        let fitting = self
            .buffer
            .take()
            .filter(|old| old.len() >= origin.bytes && old.device() == handle.device());
        let buffer = fitting.map_or_else(|| handle.stream().zeros(origin.bytes), Ok)?;
        forward(self.buffer.insert(buffer))?;
        self.origin = Some(origin);
        Ok(())
    }

    /// The memory, if `expected` filled it. It then has at least that origin's bytes.
    pub(super) fn filled_by(&self, expected: &Origin) -> Result<&DeviceBuffer<u8>> {
        let (origin, buffer) = self.origin.zip(self.buffer.as_ref()).ok_or_else(empty)?;
        ensure!(
            (
                origin.layer,
                origin.input.data_type(),
                origin.input.lengths()
            ) == (
                expected.layer,
                expected.input.data_type(),
                expected.input.lengths()
            ),
            ShapeMismatch,
            "the reserve was filled by {} of {}, but this is {} of {}",
            origin.layer,
            origin.input,
            expected.layer,
            expected.input
        );
        ensure!(
            (origin.settings, origin.bytes) == (expected.settings, expected.bytes),
            InvalidValue,
            "the reserve was filled by {} with other settings",
            origin.layer
        );
        Ok(buffer)
    }

    /// Like [`filled_by`](Self::filled_by), for a backward pass that overwrites the contents.
    pub(super) fn consume(&mut self, expected: &Origin) -> Result<&mut DeviceBuffer<u8>> {
        self.filled_by(expected)?;
        self.origin = None;
        self.buffer.as_mut().ok_or_else(empty)
    }
}

fn empty() -> Error {
    Error::new(
        ErrorKind::InvalidValue,
        "the reserve is empty; fill it with `forward_training` first",
    )
}
