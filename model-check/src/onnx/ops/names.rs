//! Sets of operators and of attributes.

/// Operators whose first output has the type and the dimensions of their first operand.
pub(super) const KEEP_SHAPE: &str =
    "Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BiasGelu Ceil Celu Clip
    Cos Cosh Dropout Elu Erf Exp FastGelu Floor Gelu GroupNormalization HardSigmoid HardSwish
    InstanceNormalization LeakyRelu Log LpNormalization LRN MeanVarianceNormalization QuickGelu
    Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh SkipLayerNormalization
    SkipSimplifiedLayerNormalization Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Trilu";

/// The attributes that may be empty.
pub(super) const LISTS: &str =
    "activation_alpha activation_beta axes dilations ends kernel_shape output_padding
    output_shape pads perm scan_input_axes scan_input_directions scan_output_axes
    scan_output_directions shape split starts strides value value_floats value_ints";

/// Operators that ONNX defines only for floating point, and in which integers could be divided by 0.
pub(super) const FLOAT_ONLY: &str =
    "BatchNormalization DynamicQuantizeLinear GroupNormalization LogSoftmax
    LpNormalization LRN MeanVarianceNormalization Reciprocal Softmax Softsign";
