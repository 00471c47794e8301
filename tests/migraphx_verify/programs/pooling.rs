//! Pooling in one to three dimensions.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    let mut add = |name: &str, t, lens: &'static [usize], op: Operation| {
        suite.add(name, move |mm| {
            mm.add_instruction(&op, &[mm.parameter("x", t, lens)?])
        });
    };
    let ceil_3d = |mode| pooling(mode, &[1; 3], &[3; 3], &[3; 3]).attribute("ceil_mode", true);
    let global = |mode| op!("pooling", mode = mode, lengths = [16, 16]);
    let lpnorm = |padding| pooling(LPNORM, padding, &[1, 1], &[3, 3]);

    add(
        "test_avg_pooling_1d",
        F32,
        &[1, 3, 5],
        pooling(AVERAGE, &[0], &[1], &[3]),
    );
    add(
        "test_avg_pooling_pad",
        F32,
        &[1, 3, 7],
        pooling(AVERAGE, &[2], &[1], &[3]),
    );
    add(
        "test_avg_pooling_3d_opt",
        F32,
        &[4, 2, 3, 3, 3],
        pooling(AVERAGE, &[0; 3], &[1; 3], &[3; 3]),
    );
    let include_pad =
        pooling(AVERAGE, &[2, 2], &[1, 1], &[3, 3]).attribute("count_include_pad", true);
    add(
        "test_avg_pooling_include_pad",
        F32,
        &[1, 3, 8, 8],
        include_pad,
    );
    add(
        "test_avg_pooling_ceil_3d",
        F32,
        &[1, 3, 5, 5, 5],
        ceil_3d(AVERAGE),
    );
    add(
        "test_max_pooling_ceil_3d<f32>",
        F32,
        &[1, 3, 5, 5, 5],
        ceil_3d(MAX),
    );
    add(
        "test_global_avg_pooling",
        F32,
        &[1, 3, 16, 16],
        global(AVERAGE),
    );
    add(
        "test_global_max_pooling<u8>",
        U8,
        &[1, 3, 16, 16],
        global(MAX),
    );
    add(
        "test_max_pooling_1x1_s2",
        F32,
        &[1, 4, 16, 16],
        pooling(MAX, &[0, 0], &[2, 2], &[1, 1]),
    );
    // Scaled down from [1, 64, 112, 112].
    add(
        "test_max_pooling_asym_pad",
        F32,
        &[1, 4, 14, 14],
        pooling(MAX, &[0, 0, 1, 1], &[2, 2], &[3, 3]),
    );
    add(
        "test_lpnorm_pooling<3>",
        F32,
        &[1, 3, 5, 5],
        lpnorm(&[0, 0]).attribute("lp_order", 3),
    );
    add(
        "test_lpnorm_pooling_pad",
        F32,
        &[1, 3, 5, 5],
        lpnorm(&[2, 2]).attribute("lp_order", 2),
    );
}

fn pooling(mode: u32, padding: &[usize], stride: &[usize], lengths: &[usize]) -> Operation {
    let dilations = vec![1; lengths.len()];
    op!(
        "pooling",
        mode = mode,
        padding = padding,
        stride = stride,
        lengths = lengths,
        dilations = dilations
    )
}
