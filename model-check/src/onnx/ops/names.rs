//! Sets of operators and of attributes.

use std::ops::RangeInclusive;

use crate::limits::MAX_CHAIN;

/// The number of operands that operators take.
#[rustfmt::skip]
pub(super) const OPERAND_COUNTS: [(RangeInclusive<usize>, &str); 25] = [
    (0..=1, "Constant ConstantFill RandomNormal RandomUniform"),
    (1..=1, "Identity If"),
    (1..=2, "Reshape ReverseSequence Split Squeeze TopK Trilu Unsqueeze"),
    (1..=3, "Clip Dropout"),
    (1..=4, "Pad Resize Upsample"),
    (1..=5, "Slice"),
    // These become a chain of operators of two operands.
    (1..=MAX_CHAIN, "Max Mean Min Sum"),
    (2..=2, "Add And BiasGelu BiasSplitGelu BitwiseAnd CastLike CumSum Div Equal Expand Gather
        GatherElements GatherND Greater GreaterOrEqual GridSample Less LessOrEqual MatMul Mod Mul Or
        Pow PRelu SimplifiedLayerNormalization Sub Tile Xor"),
    (2..=3, "Conv ConvTranspose DequantizeLinear Gemm LayerNormalization NegativeLogLikelihoodLoss
        NhwcConv QuantizeLinear SoftmaxCrossEntropyLoss"),
    (2..=4, "ConvInteger MatMulInteger"),
    (2..=5, "NonMaxSuppression"),
    (2..=usize::MAX, "Attention Loop"),
    (3..=3, "BiasAdd GroupNorm GroupNormalization InstanceNormalization OneHot Range RoiAlign
        Scatter ScatterElements ScatterND Where"),
    (3..=4, "RotaryEmbedding"),
    (3..=6, "GRU RNN"),
    (3..=8, "LSTM"),
    (3..=usize::MAX, "ATen MatMulNBits SkipLayerNormalization SkipSimplifiedLayerNormalization"),
    (4..=5, "QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearSigmoid"),
    (4..=7, "MatMulIntegerToFloat"),
    (5..=5, "BatchNormalization"),
    (5..=usize::MAX, "QLinearConcat"),
    (7..=8, "QLinearAdd QLinearMul"),
    (7..=usize::MAX, "GroupQueryAttention"),
    (8..=8, "QLinearMatMul"),
    (8..=9, "QLinearConv"),
];

/// Operators in which MIGraphX does not let an empty name stand for an optional operand.
pub(super) const NO_EMPTY_NAMES: &str =
    "Concat Conv ConvTranspose Max Mean Min NegativeLogLikelihoodLoss NhwcConv NonMaxSuppression
    QLinearConcat SoftmaxCrossEntropyLoss Sum TopK Trilu";

/// Operators whose first output has the type and the dimensions of their first operand.
pub(super) const KEEP_SHAPE: &str =
    "Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BiasGelu Ceil Celu Clip
    Cos Cosh Dropout Elu Erf Exp FastGelu Floor Gelu GroupNormalization HardSigmoid HardSwish
    InstanceNormalization LeakyRelu Log LpNormalization LRN MeanVarianceNormalization QuickGelu
    Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
    ThresholdedRelu Trilu";

/// The attributes that may be empty.
pub(super) const LISTS: &str =
    "activation_alpha activation_beta axes dilations ends kernel_shape output_padding
    output_shape pads perm scan_input_axes scan_input_directions scan_output_axes
    scan_output_directions shape split starts strides value value_floats value_ints";

/// Operators that ONNX defines only for floating point, and in which integers could be divided by 0.
pub(super) const FLOAT_ONLY: &str =
    "BatchNormalization DynamicQuantizeLinear GroupNormalization LogSoftmax
    LpNormalization LRN MeanVarianceNormalization Reciprocal Softmax Softsign";
