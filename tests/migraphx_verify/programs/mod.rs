//! The programs of MIGraphX's test/verify (rocm-7.1.1), under their names there.
//!
//! `test_x` comes from test_x.cpp; docs/guide/verify.md lists the exceptions.

mod concat;
mod control_flow;
mod convolution;
mod gather;
mod gemm;
mod layernorm;
mod layout;
mod pointwise;
mod pooling;
mod reduce;
mod softmax;

use crate::suite::Suite;

pub(crate) fn all() -> Suite {
    Suite::default()
        .section("concat", concat::register)
        .section("control_flow", control_flow::register)
        .section("convolution", convolution::register)
        .section("gather", gather::register)
        .section("gemm", gemm::register)
        .section("layernorm", layernorm::register)
        .section("layout", layout::register)
        .section("pointwise", pointwise::register)
        .section("pooling", pooling::register)
        .section("reduce", reduce::register)
        .section("softmax", softmax::register)
}
