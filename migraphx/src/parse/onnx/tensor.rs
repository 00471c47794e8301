//! Reading an ONNX `TensorProto` as an argument.

use std::path::Path;

use super::check::{self, Element, Source, TensorData};
use super::source::read_file;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::value::{Argument, DataType, Shape};

impl Argument<'static> {
    /// Reads a file that holds an ONNX `TensorProto`, as `input_0.pb` in ONNX's test data does.
    ///
    /// A tensor of rank 0 becomes a [scalar](Shape::scalar). External data is looked for beside the
    /// file.
    pub fn read_onnx(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_file(path, |source| decode(source, path.parent()))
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
        decode(Source::from_bytes(tensor), None)
    }
}

fn decode(source: Source, folder: Option<&Path>) -> Result<Argument<'static>> {
    let TensorData {
        element,
        lens,
        mut data,
    } = check::tensor(source, folder)
        .map_err(|fault| Error::new(ErrorKind::InvalidFile, fault.to_string()))?;
    let data_type = data_type(element)?;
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

fn data_type(element: Element) -> Result<DataType> {
    Ok(match element {
        Element::BOOL => DataType::Bool,
        Element::U8 => DataType::U8,
        Element::I8 => DataType::I8,
        Element::U16 => DataType::U16,
        Element::I16 => DataType::I16,
        Element::U32 => DataType::U32,
        Element::I32 => DataType::I32,
        Element::U64 => DataType::U64,
        Element::I64 => DataType::I64,
        Element::F16 => DataType::F16,
        Element::BF16 => DataType::BF16,
        Element::F32 => DataType::F32,
        Element::F64 => DataType::F64,
        Element::F8E4M3FN => DataType::F8E4M3Fn,
        Element::F8E4M3FNUZ => DataType::F8E4M3Fnuz,
        Element::F8E5M2 => DataType::F8E5M2,
        Element::F8E5M2FNUZ => DataType::F8E5M2Fnuz,
        _ => bail!(NotSupported, "an argument cannot hold 4-bit integers"),
    })
}
