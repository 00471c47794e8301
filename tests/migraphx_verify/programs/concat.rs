//! `concat`, which the compiler removes where its inputs can be written in place.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    suite.typed("test_concat_axis_0", &[F32, BF16], |mm, t| {
        concat(mm, t, 0, &[&[2, 2], &[3, 2], &[1, 2]])
    });
    suite.add("test_concat_axis_1", |mm| {
        concat(mm, I32, 1, &[&[2, 2], &[2, 3], &[2, 1]])
    });
    suite.add("test_concat_axis_neg_1", |mm| {
        concat(mm, I32, -1, &[&[2, 2], &[2, 3], &[2, 1]])
    });
    suite.add("test_concat_axis_2", |mm| {
        concat(mm, I32, 2, &[[3, 2, 1].as_slice(); 4])
    });
    suite.add("test_concat_relu", concat_relu);
    suite.add("test_concat_transpose", concat_transpose);
    suite.add("test_concat_broadcast_add", concat_broadcast_add);
    suite.add("test_concat_pooling", concat_pooling);
}

fn concat<'p>(mm: Module<'p>, t: DataType, axis: i64, parts: &[&[usize]]) -> Built<'p> {
    let parameter = |(index, lens): (usize, &&[usize])| mm.parameter(&format!("x{index}"), t, lens);
    let parts = parts
        .iter()
        .enumerate()
        .map(parameter)
        .collect::<Result<Vec<_>>>()?;
    mm.add_instruction(op!("concat", axis = axis), &parts)
}

fn concat_relu(mm: Module<'_>) -> Built<'_> {
    let relu = |name, rows| mm.add_instruction("relu", &[mm.parameter(name, F32, &[rows, 2])?]);
    let joined = mm.add_instruction(
        op!("concat", axis = 0),
        &[relu("x", 2)?, relu("y", 3)?, relu("z", 1)?],
    )?;
    mm.add_instruction("relu", &[joined])
}

fn concat_transpose(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", I32, &[2, 2])?;
    let y = mm.transpose(mm.parameter("y", I32, &[3, 2])?, &[1, 0])?;
    let z = mm.parameter("z", I32, &[2, 4])?;
    mm.add_instruction(op!("concat", axis = 1), &[x, y, z])
}

fn concat_broadcast_add(mm: Module<'_>) -> Built<'_> {
    let joined = concat(mm, F32, 1, &[[1, 2, 4].as_slice(); 3])?;
    let bias = mm.generated_literal(F32, &[6, 1], 15)?;
    mm.add_instruction("add", &[joined, mm.broadcast_like(joined, bias)?])
}

fn concat_pooling(mm: Module<'_>) -> Built<'_> {
    let nhwc = mm.transpose(mm.parameter("x", F32, &[1, 256, 8, 8])?, &[0, 2, 3, 1])?;
    let joined = mm.add_instruction(op!("concat", axis = 3), &[nhwc])?;
    let nchw = mm.transpose(joined, &[0, 3, 1, 2])?;
    let pooled = mm.add_instruction(op!("pooling", mode = AVERAGE, lengths = [8, 8]), &[nchw])?;
    mm.add_instruction("relu", &[pooled])
}
