//! Views and copies, with inputs and outputs that are not in row-major order.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    suite.typed("test_contiguous", &[F32], |mm, t| {
        contiguous(mm, t, &[4, 4, 4, 3], &[48, 4, 1, 16])
    });
    suite.add("test_contiguous_broadcast", |mm| {
        contiguous(mm, F32, &[1, 2], &[0, 1])
    });
    suite.typed("test_reverse", &[F32], |mm, t| reverse(mm, t, &[0]));
    suite.add("test_reverse_multiaxis", |mm| reverse(mm, F32, &[0, 1]));
    suite.add("test_transpose", transpose);
    suite.add("test_trans_ret", |mm| {
        mm.transpose(mm.parameter("x", F32, &[4, 3, 3, 3])?, &[0, 1, 3, 2])
    });
    suite.add("test_slice", slice);
    suite.add("test_step", step);
    suite.add("test_pad_transposed", pad_transposed);
}

fn contiguous<'p>(mm: Module<'p>, t: DataType, lens: &[usize], strides: &[usize]) -> Built<'p> {
    let x = mm.add_parameter("x", &Shape::with_strides(t, lens, strides)?)?;
    mm.add_instruction("contiguous", &[x])
}

fn reverse<'p>(mm: Module<'p>, t: DataType, axes: &[i64]) -> Built<'p> {
    mm.add_instruction(
        op!("reverse", axes = axes),
        &[mm.parameter("data", t, &[4, 16])?],
    )
}

fn transpose(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[4, 3, 4, 4])?;
    mm.add_instruction("contiguous", &[mm.transpose(x, &[0, 2, 3, 1])?])
}

fn slice(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", I32, &[2, 2, 4])?;
    let y = mm.parameter("y", I32, &[2, 2, 2])?;
    let slice = mm.add_instruction(op!("slice", axes = [2], starts = [0], ends = [2]), &[x])?;
    mm.add_instruction("add", &[y, slice])
}

fn step(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[2, 1, 4, 6])?;
    mm.add_instruction(op!("step", axes = [0, 2, 3], steps = [2, 2, 3]), &[x])
}

/// Scaled down from [1, 224, 224, 3].
fn pad_transposed(mm: Module<'_>) -> Built<'_> {
    let x = mm.transpose(mm.parameter("x", I32, &[1, 14, 14, 3])?, &[0, 3, 1, 2])?;
    mm.add_instruction(op!("pad", pads = [0, 0, 2, 2, 0, 0, 3, 3]), &[x])
}
