//! Operators of which MIGraphX gets only some values wrong, and which nothing exact can replace.

use super::quantised::has_byte_factors;
use crate::element::Element;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Data, Value};
use crate::onnx::ops::attention::POSITIONS;
use crate::operators::site::Site;

/// From this many rows on, `ref` gives an operator to several threads.
const THREADED_ROWS: i64 = 16;

/// What may go wrong with a node, in ROCm 7.1.
pub(super) fn find(call: &Call, results: &[Value]) -> Option<&'static str> {
    let (input, result) = (call.args.first()?, results.first()?);
    let converts = |element| (input.element == Some(element)) != (result.element == Some(element));
    let is_set = |name| call.int(name, 0).is_ok_and(|value| value != 0);
    Some(match call.operator() {
        "Cast" | "CastLike" if converts(Element::F8E4M3FNUZ) => {
            "MIGraphX mishandles saturation, infinity and NaN in conversions with float8e4m3fnuz"
        }
        "Cast" | "CastLike" if converts(Element::BF16) => {
            "in conversions with bfloat16, MIGraphX turns infinity into the largest finite value"
        }
        "Mod" if input.varies && matches!(input.element, Some(Element::I64 | Element::U64)) => {
            "MIGraphX computes a remainder in floating point, which is wrong above 2^53 on `ref` and \
             above 2^24 on `gpu`"
        }
        "MatMulInteger" if !has_byte_factors(call) => {
            "the types of its factors are not known, and MIGraphX is wrong for uint8 and for zero \
             points; put a Cast before each factor"
        }
        "TopK"
            if input.elements()? / input.lens()?.get(call.axis(input, -1).ok()??)?.max(&1)
                >= THREADED_ROWS =>
        {
            "on `ref`, MIGraphX's threads share the buffer in which they sort, and can mix up the \
             rows of a TopK that has 16 or more"
        }
        "GroupQueryAttention" if matches!(call.args[POSITIONS].data, Data::Unknown) => {
            "its seqlens_k is computed in a way that cannot be checked; a position past the cache \
             overwrites the cache's last place"
        }
        "GroupQueryAttention" if is_set("do_rotary") && call.lens(0)?[0] > 1 => {
            "on `ref`, MIGraphX 7.1 rotates a batch of more than one sequence wrongly"
        }
        _ => return None,
    })
}
