//! Sets of MIGraphX's operators.

/// The operators whose needs these checks know. MIGraphX's internal ones, and whatever a later
/// release adds, are not among them.
pub(super) const ALLOWED: &str =
    "abs acos acosh add allocate argmax argmin as_shape asin asinh atan atanh bit_cast bitwise_and
    broadcast broadcast_for_dot broadcast_with_dims ceil clip concat contiguous convert convolution
    convolution_backwards cos cosh dequantizelinear dimensions_of div dot elu equal erf exp fill
    fixed_pad flatten floor fmod gather gathernd get_tuple_elem greater greater_or_equal gru identity
    if im2col isinf isnan layout leaky_relu less log log2 logical_and logical_or logical_xor
    logsoftmax loop lrn lstm max min mod mul multibroadcast multinomial nearbyint neg
    nonmaxsuppression nonzero not onehot pack_fp4 pack_int4 pad pointwise pooling pow prefix_scan_sum
    prelu quant_convolution quant_dot quantizelinear random_seed random_uniform recip reduce_all
    reduce_any reduce_max reduce_mean reduce_min reduce_prod reduce_sum relu reshape reshape_lazy
    resize reverse rnn rnn_last_cell_output rnn_last_hs_output rnn_var_sl_last_output
    rnn_var_sl_shift_output rnn_var_sl_shift_sequence roialign rsqrt scalar scan_slice scatter_add
    scatter_max scatter_min scatter_mul scatter_none scatternd_add scatternd_max scatternd_min
    scatternd_mul scatternd_none select_module sigmoid sign sin sinh slice softmax sqdiff sqrt
    squeeze step sub tan tanh topk transpose undefined unique unpack_fp4 unpack_int4 unsqueeze where";

/// The starts of the names of operators that read an element without asking if there is one.
pub(super) const NEED_ELEMENTS: &str =
    "argm broadcast_ convolution gather gru im2col lrn lstm multinomial nonmaxsuppression onehot pad
    pooling prefix_scan quant_convolution random_uniform reduce_mean reshape resize rnn roialign
    scan_slice step topk";

/// Operators whose result has exactly their input's elements, in the same order.
pub(super) const KEEP_ORDER: &str =
    "contiguous convert flatten identity layout reshape reshape_lazy squeeze unsqueeze";

/// Operators whose result has each of their input's elements, and no other.
pub(super) const REARRANGE: &str = "broadcast multibroadcast reverse scalar transpose";

/// Operators whose result is their first input's memory with another shape.
pub(super) const VIEWS: &str =
    "as_shape broadcast flatten multibroadcast reshape_lazy scalar slice squeeze step transpose
    unsqueeze";

/// Operators for which `undefined` stands for an optional input that is left out.
pub(super) const RECURRENT: &str = "gru lstm rnn";
