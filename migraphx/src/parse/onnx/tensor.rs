//! Reading an ONNX `TensorProto` as an argument.

use std::path::Path;

use model_check::onnx::{self, TensorData};

use crate::error::{Result, bail};
use crate::parse::input::Input;
use crate::value::{Argument, DataType, Shape};

impl Argument<'static> {
    /// Reads a file that holds an ONNX `TensorProto`, as `input_0.pb` in ONNX's test data does.
    ///
    /// A tensor of rank 0 becomes a [scalar](Shape::scalar). External data is looked for beside the
    /// file.
    pub fn read_onnx(path: impl AsRef<Path>) -> Result<Self> {
        decode(Input::File(path.as_ref()))
    }

    /// Reads an ONNX `TensorProto` from memory.
    ///
    /// ```
    /// // Dimensions [2], type int64, and the values 3 and 4.
    /// let tensor = migraphx::Argument::from_onnx_bytes(b"\x08\x02\x10\x07\x3a\x02\x03\x04")?;
    /// assert_eq!(tensor.to_vec::<i64>()?, [3, 4]);
    /// # Ok::<(), migraphx::Error>(())
    /// ```
    pub fn from_onnx_bytes(tensor: &[u8]) -> Result<Self> {
        decode(Input::Buffer(tensor))
    }
}

fn decode(input: Input) -> Result<Argument<'static>> {
    input.read(|source| convert(onnx::tensor(source, input.folder())?))
}

fn convert(tensor: TensorData) -> Result<Argument<'static>> {
    let (lens, mut data) = (tensor.lengths, tensor.data);
    let Some(data_type) = DataType::from_onnx(tensor.element) else {
        bail!(NotSupported, "an argument cannot hold 4-bit integers");
    };
    if cfg!(target_endian = "big") {
        data.chunks_mut(data_type.size()).for_each(<[u8]>::reverse);
    }
    let shape = if lens.is_empty() {
        Shape::scalar(data_type)
    } else {
        Shape::new(data_type, &lens)
    }?;
    Argument::from_bytes(&shape, &data)?.into_owned()
}
