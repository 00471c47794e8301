//! Operators of which MIGraphX gets only some values wrong, and which nothing exact can replace.

use super::quantised::has_byte_factors;
use crate::element::Element;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Data, Value};
use crate::onnx::ops::attention::POSITIONS;

/// From this many rows on, `ref` gives an operator to several threads.
const THREADED_ROWS: i64 = 16;

/// What may go wrong with a node, in ROCm 7.1.
pub(super) fn find(call: &Call, results: &[Value]) -> Option<&'static str> {
    let (input, result) = (call.args.first()?, results.first()?);
    let converts = |element| (input.element == Some(element)) != (result.element == Some(element));
    let rows = || Some(input.elements()? / input.lens()?.get(call.axis(input, -1).ok()??)?.max(&1));
    let is_unknown = |value: &Value| matches!(value.data, Data::Unknown);
    Some(match call.operator() {
        "Cast" | "CastLike" if result.element == Some(Element::F8E4M3FNUZ) => {
            "MIGraphX mishandles saturation, infinity and NaN in a conversion to float8e4m3fnuz"
        }
        "Cast" | "CastLike" if converts(Element::BF16) => {
            "in conversions with bfloat16, MIGraphX turns infinity into the largest finite value"
        }
        "Mod" if input.varies && matches!(input.element, Some(Element::I64 | Element::U64)) => {
            "MIGraphX computes a remainder in floating point, which is wrong above 2^53 on `ref` and \
             above 2^24 on `gpu`"
        }
        "AveragePool" if call.is_set("ceil_mode") && call.is_set("count_include_pad") => {
            "like onnxruntime, and unlike ONNX's reference, MIGraphX does not count the part of a \
             window that `ceil_mode` adds"
        }
        "Dropout"
            if call.optional(2)?.ints() != Some(&[0]) && call.args[1..].iter().any(is_unknown) =>
        {
            "MIGraphX drops nothing, even in training mode"
        }
        "MatMulInteger" if !has_byte_factors(call) => {
            "the types of its factors are not known, and MIGraphX is wrong for uint8 and for zero \
             points; put a Cast before each factor"
        }
        "TopK" if rows()? >= THREADED_ROWS => {
            "on `ref`, MIGraphX's threads share the buffer in which they sort, and can mix up the \
             rows of a TopK that has 16 or more"
        }
        "GroupQueryAttention" if is_unknown(&call.args[POSITIONS]) => {
            "its seqlens_k is computed in a way that cannot be checked; a position past the cache \
             overwrites the cache's last place"
        }
        _ => return None,
    })
}
