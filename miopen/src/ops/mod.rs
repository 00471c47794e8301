//! The operations. Each checks its tensors, and then makes one C call through `operation`.

mod activation;
mod batch_norm;
mod convolution;
mod ctc;
mod dropout;
mod fusion;
mod lrn;
mod operation;
mod pooling;
mod reduction;
mod repairs;
mod require;
mod reserve;
mod rnn;
mod scalar;
mod softmax;
mod strided;
mod tensor_op;
mod window;

pub use activation::Activation;
pub use batch_norm::{Affine, BatchNorm, Moments};
pub use convolution::{
    Algorithm, Convolution, ConvolutionPlan, Pass, PlanOptions, Search, Solution, add_bias,
    bias_gradient,
};
pub use ctc::{CtcLoss, CtcTarget};
pub use dropout::Dropout;
pub use fusion::{FusedBatchNorm, FusedConvolution};
pub use lrn::Lrn;
pub use pooling::Pooling;
pub use reduction::{ReduceOp, Reduction};
pub use reserve::Reserve;
pub use rnn::{Rnn, RnnCell, RnnGradients, RnnInputs, RnnPlan, RnnState, RnnStateMut, WeightBlock};
pub use softmax::Softmax;
pub use strided::{fill, scale, transform};
pub use tensor_op::TensorOp;
