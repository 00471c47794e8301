//! Reductions and scans.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    for (op, axis, t) in [
        ("reduce_sum", 1, F32),
        ("reduce_sum", 2, I32),
        ("reduce_mean", 2, F16),
        ("reduce_max", 2, BF16),
        ("reduce_min", 2, F8E4M3Fn),
        ("reduce_prod", -2, F16),
    ] {
        suite.add(
            format!("test_reduce_op_small<{op},{axis},{t}>"),
            move |mm| {
                mm.add_instruction(
                    op!(op, axes = [axis]),
                    &[mm.parameter("x", t, &[3, 4, 2, 2])?],
                )
            },
        );
    }
    for (op, t) in [("reduce_mean", F32), ("reduce_any", Bool)] {
        suite.add(format!("test_reduce_op_large<{op},1,{t}>"), move |mm| {
            mm.add_instruction(
                op!(op, axes = [1]),
                &[mm.parameter("x", t, &[3, 1026, 4, 3])?],
            )
        });
    }
    for (length, t) in [(3, F32), (67, F16), (129, F32)] {
        let name = format!("test_block_reduce_small<{length},{t}>");
        suite.add(name, move |mm| block_reduce_small(mm, length, t));
    }
    for (op, axis, last) in [("argmax", 2, true), ("argmin", -3, false)] {
        let name = format!("test_arg_ops<{op},f32,{axis},{last},0>");
        suite.add(name, move |mm| {
            arg_op(mm, op!(op, axis = axis, select_last_index = last))
        });
    }
    suite.typed("test_reduce_add", &[F32], |mm, t| {
        mean_plus_max(mm, t, &[4, 1000, 2, 2])
    });
    suite.add("test_reduce_noop_add", |mm| {
        mean_plus_max(mm, F32, &[4, 1000, 1, 1])
    });
    suite.typed("test_reduce_mean_nhwc", &[F32], reduce_mean_nhwc);
    suite.add("test_reduce_mean_variance", reduce_mean_variance);
    suite.add("test_reduce_mean_bias_half", reduce_mean_bias_half);
    suite.typed(
        "test_prefix_scan_sum_2d_small",
        &[F32],
        prefix_scan_sum_2d_small,
    );
    suite.add("test_prefix_scan_sum_exclusive", prefix_scan_sum_exclusive);
}

fn block_reduce_small(mm: Module<'_>, length: usize, t: DataType) -> Built<'_> {
    let x = mm.parameter("x", t, &[2, length])?;
    let y = mm.parameter("y", t, &[2, length])?;
    let half = mm.add_instruction("div", &[x, mm.constant_like(x, 2.0)?])?;
    let sum = mm.add_instruction(op!("reduce_sum", axes = [1]), &[half])?;
    mm.add_instruction("add", &[mm.broadcast_like(x, sum)?, y])
}

/// Scaled down from [2, 1, 4, 1025].
fn arg_op(mm: Module<'_>, op: Operation) -> Built<'_> {
    let data = mm.parameter("data", F32, &[2, 1, 4, 65])?;
    mm.add_instruction(op, &[mm.transpose(data, &[0, 2, 3, 1])?])
}

fn mean_plus_max<'p>(mm: Module<'p>, t: DataType, lens: &[usize]) -> Built<'p> {
    let x = mm.parameter("x", t, lens)?;
    let mean = mm.add_instruction(op!("reduce_mean", axes = [2, 3]), &[x])?;
    let max = mm.add_instruction(op!("reduce_max", axes = [2, 3]), &[x])?;
    mm.add_instruction("add", &[mean, max])
}

fn reduce_mean_nhwc(mm: Module<'_>, t: DataType) -> Built<'_> {
    let nhwc = Shape::with_strides(t, &[4, 256, 2, 2], &[1024, 1, 512, 256])?;
    let x = mm.add_parameter("x", &nhwc)?;
    let mean = mm.add_instruction(op!("reduce_mean", axes = [1]), &[x])?;
    let abs = mm.add_instruction("abs", &[mean])?;
    mm.add_instruction("sqrt", &[abs])
}

fn reduce_mean_variance(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F16, &[1, 32, 128])?;
    let mean = mm.add_instruction(op!("reduce_mean", axes = [2]), &[x])?;
    let x2 = mm.add_instruction("mul", &[x, x])?;
    let mean_x2 = mm.add_instruction(op!("reduce_mean", axes = [2]), &[x2])?;
    let mean_2 = mm.add_instruction("mul", &[mean, mean])?;
    let variance = mm.add_instruction("sub", &[mean_x2, mean_2])?;
    mm.add_instruction("add", &[mean, variance])
}

fn reduce_mean_bias_half(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F16, &[1, 32, 128])?;
    let mean = mm.add_instruction(op!("reduce_mean", axes = [2]), &[x])?;
    let bias = mm.parameter("bias", F16, &[1, 32, 1])?;
    let sum = mm.add_instruction("add", &[mean, bias])?;
    let abs = mm.add_instruction("abs", &[sum])?;
    mm.add_instruction("sqrt", &[abs])
}

fn prefix_scan_sum_2d_small(mm: Module<'_>, t: DataType) -> Built<'_> {
    let x = mm.broadcast(mm.parameter("x", t, &[1])?, &[3, 3])?;
    mm.add_instruction(op!("prefix_scan_sum", axis = 1, exclusive = false), &[x])
}

fn prefix_scan_sum_exclusive(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[3, 3, 3])?;
    mm.add_instruction(
        op!(
            "prefix_scan_sum",
            axis = 2,
            exclusive = true,
            reverse = false
        ),
        &[x],
    )
}
