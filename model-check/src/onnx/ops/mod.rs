//! What each operator needs of its operands, and what it makes of them.

mod arithmetic;
pub(super) mod attention;
mod generate;
mod index;
mod layers;
mod layout;
mod names;
mod reduce;
mod signature;
pub(super) mod slice;
pub(super) mod window;

pub(super) use signature::check_signature;

use super::graph::call::Call;
use super::graph::value::Value;
use crate::fault::Result;
use crate::operators::is_listed;

/// Checks a node whose signature has passed, and gives what is known of its first outputs.
pub(super) fn infer<'m>(call: &mut Call<'_, 'm>) -> Result<Vec<Value<'m>>> {
    let value = match call.operator() {
        "Add" | "And" | "BitwiseAnd" | "Div" | "Equal" | "Greater" | "GreaterOrEqual" | "Less"
        | "LessOrEqual" | "Max" | "Mean" | "Min" | "Mod" | "Mul" | "Or" | "Pow" | "PRelu"
        | "Sub" | "Sum" | "Where" | "Xor" => arithmetic::elementwise(call)?,
        "Cast" | "CastLike" => arithmetic::cast(call)?,
        "Neg" | "Not" => arithmetic::negate(call),
        "Einsum" => arithmetic::einsum(call)?,
        "MatMul" | "MatMulInteger" | "MatMulNBits" | "Gemm" => arithmetic::matrix_product(call)?,

        "Constant" => generate::constant(call)?,
        "ConstantOfShape" => generate::constant_of_shape(call)?,
        "ConstantFill" | "RandomNormal" | "RandomNormalLike" | "RandomUniform"
        | "RandomUniformLike" | "EyeLike" | "Multinomial" => generate::filled(call)?,
        "Range" => generate::range(call)?,
        "Shape" | "Size" => generate::shape(call)?,

        "Gather" | "ATen" => index::gather(call)?,
        "GatherElements" | "Scatter" | "ScatterElements" => index::by_element(call)?,
        "GatherND" | "ScatterND" => index::by_coordinates(call)?,
        "OneHot" => index::one_hot(call)?,

        "Attention" | "MultiHeadAttention" | "RotaryEmbedding" => layers::attention(call)?,
        "GroupQueryAttention" => return attention::group_query(call),
        "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization" => {
            // Between the result and the sum come the statistics.
            let (whole, unknown) = (call.args[0].same_shape(), Value::default());
            return Ok(vec![whole.clone(), unknown.clone(), unknown, whole]);
        }
        "DynamicQuantizeLinear" => return Ok(layers::dynamic_quantize(call)),
        "GridSample" => layers::grid_sample(call)?,
        "GRU" | "LSTM" | "RNN" => layers::recurrent(call)?,
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => layers::loss(call)?,
        "NonMaxSuppression" => layers::non_max_suppression(call)?,
        "QuantizeLinear" | "DequantizeLinear" => layers::quantize(call)?,
        "ReverseSequence" => layers::reverse_sequence(call)?,
        "RoiAlign" => layers::roi_align(call)?,

        "Identity" => call.args[0].clone(),
        "Concat" => layout::concat(call)?,
        "DepthToSpace" | "SpaceToDepth" => layout::blocks(call)?,
        "Expand" => layout::expand(call)?,
        "Flatten" => layout::flatten(call)?,
        "Reshape" => layout::reshape(call)?,
        "Squeeze" | "Unsqueeze" => layout::squeeze(call)?,
        "Tile" => layout::tile(call)?,
        "Transpose" => layout::transpose(call)?,

        "ArgMax" | "ArgMin" => reduce::position_of_extreme(call)?,
        "CumSum" => reduce::cumulative(call)?,
        "Unique" => reduce::unique(call)?,
        "Hardmax"
        | "LogSoftmax"
        | "LayerNormalization"
        | "SimplifiedLayerNormalization"
        | "Softmax" => reduce::along_axis(call)?,
        "TopK" => return reduce::top_k(call),
        name if name.starts_with("Reduce") => reduce::reduce(call)?,

        "Pad" => slice::pad(call)?,
        "Slice" => slice::slice(call)?,
        "Split" => return slice::split(call),

        "Conv" | "ConvInteger" | "NhwcConv" | "QLinearConv" => window::convolution(call)?,
        "ConvTranspose" => window::transposed_convolution(call)?,
        "AveragePool" | "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" | "LpPool"
        | "MaxPool" | "QLinearAveragePool" => window::pool(call)?,
        "Resize" | "Upsample" => window::resize(call)?,

        name if is_listed(names::KEEP_SHAPE, name) => call.args[0].same_shape(),
        _ => Value::default(),
    };
    Ok(vec![value])
}
