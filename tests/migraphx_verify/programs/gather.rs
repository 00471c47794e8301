//! Operators that read or write by index.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    for (axis, t) in [(0, F32), (-2, F16), (0, F8E5M2)] {
        let name = format!("test_gather<{axis},{t}>");
        suite.add(name, move |mm| {
            gather(mm, t, &[3, 3], axis, &[2, 2], &[1, 2, 2, 1])
        });
    }
    suite.add("test_gather_1d_index<-1>", |mm| {
        gather(mm, F32, &[3, 3], -1, &[1], &[-1])
    });
    suite.add("test_gather_scalar_index<1>", |mm| {
        gather(mm, F32, &[3, 3], -1, &[], &[1])
    });
    suite.add("test_gather_scalar_output", |mm| {
        gather(mm, F32, &[3], 0, &[], &[1])
    });
    suite.add("test_gather_neg_indices", |mm| {
        gather(mm, F32, &[3, 3], -1, &[2, 2], &[-2, -1, -1, -2])
    });
    suite.add("test_gather_neg_axis_even_dims", |mm| {
        gather(mm, F32, &[4, 4], -1, &[2, 2], &[1, 2, 2, 1])
    });
    suite.add("test_gather_onnx_axis_one_ex", |mm| {
        gather(mm, F32, &[3, 3], 1, &[2, 1], &[0, 2])
    });
    suite.add("test_nonstd_gather", nonstd_gather);
    suite.typed("test_gathernd_default", &[F32], gathernd_default);
    suite.add("test_gathernd_batch_dims_1", gathernd_batch_dims_1);
    suite.typed("test_scatternd", &[F32], scatternd);
    suite.add("test_scatternd_add", scatternd_add);
    suite.add_program("test_topk_1", topk_1);
}

fn gather<'p>(
    mm: Module<'p>,
    t: DataType,
    lens: &[usize],
    axis: i64,
    index_lens: &[usize],
    indices: &[i32],
) -> Built<'p> {
    let data = mm.parameter("data", t, lens)?;
    mm.add_instruction(
        op!("gather", axis = axis),
        &[data, mm.literal(index_lens, indices)?],
    )
}

fn nonstd_gather(mm: Module<'_>) -> Built<'_> {
    let data = mm.transpose(mm.parameter("data", F32, &[3, 3])?, &[1, 0])?;
    let indices = mm.transpose(mm.literal(&[2, 2], &[1, 1, 0, 2])?, &[1, 0])?;
    mm.add_instruction(op!("gather", axis = 1), &[data, indices])
}

fn gathernd_default(mm: Module<'_>, t: DataType) -> Built<'_> {
    let data = mm.parameter("data", t, &[2, 2])?;
    mm.add_instruction("gathernd", &[data, mm.literal(&[2, 2], &[0_i64, 0, 1, 1])?])
}

fn gathernd_batch_dims_1(mm: Module<'_>) -> Built<'_> {
    let data = mm.parameter("data", F32, &[2, 3, 2, 3])?;
    let indices = mm.literal(&[2, 3, 2], &[1_i64, 0].repeat(6))?;
    mm.add_instruction(op!("gathernd", batch_dims = 1), &[data, indices])
}

fn scatternd(mm: Module<'_>, t: DataType) -> Built<'_> {
    let data = mm.broadcast(mm.constant(t, &[1], 1.0)?, &[8])?;
    let indices = mm.literal(&[4, 1], &[4_i64, 3, 1, 7])?;
    mm.add_instruction(
        "scatternd_none",
        &[data, indices, mm.parameter("update", t, &[4])?],
    )
}

fn scatternd_add(mm: Module<'_>) -> Built<'_> {
    let data = mm.parameter("data", F32, &[8])?;
    let indices = mm.transpose(mm.literal(&[1, 4], &[4_i64, 3, 1, 7])?, &[1, 0])?;
    mm.add_instruction(
        "scatternd_add",
        &[data, indices, mm.parameter("update", F32, &[4])?],
    )
}

fn topk_1(p: &ProgramBuilder) -> Result<()> {
    let mm = p.main_module();
    let data = mm.parameter("data", F32, &[3, 5])?;
    mm.return_members(mm.add_instruction(op!("topk", axis = -2, k = 3, largest = 1), &[data])?)
}
