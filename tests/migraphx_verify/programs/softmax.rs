//! `softmax` and `logsoftmax`.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    // Scaled down from [512, 4, 1067, 6] and [10, 4, 2080, 6].
    for (op, axis, t) in [
        ("softmax", 2, F32),
        ("softmax", 1, F16),
        ("logsoftmax", 2, F32),
        ("logsoftmax", 3, BF16),
    ] {
        suite.add(format!("test_{op}<{axis},{t}>"), move |mm| {
            mm.add_instruction(
                op!(op, axis = axis),
                &[mm.parameter("0", t, &[2, 4, 67, 6])?],
            )
        });
    }
    suite.add("test_softmax1", softmax1);
    suite.add("test_softmax2", softmax2);
    suite.add("test_softmax3", softmax3);
    suite.add("test_softmax_large1", softmax_large1);
    suite.add("test_logsoftmax1", logsoftmax1);
}

fn softmax1(mm: Module<'_>) -> Built<'_> {
    mm.add_instruction(
        op!("softmax", axis = 0),
        &[mm.parameter("x", F32, &[5, 3, 3, 4])?],
    )
}

fn softmax2(mm: Module<'_>) -> Built<'_> {
    mm.add_instruction("softmax", &[mm.parameter("x", F32, &[1, 1000, 1, 1])?])
}

fn softmax3(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[5, 3, 3, 4])?;
    let sx = mm.add_instruction(
        op!("slice", axes = [0, 3], starts = [1, 1], ends = [5, 4]),
        &[x],
    )?;
    mm.add_instruction(op!("softmax", axis = 0), &[sx])
}

fn softmax_large1(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[2, 4])?;
    let large = mm.add_instruction("add", &[x, mm.constant_like(x, 10000.0)?])?;
    mm.add_instruction(op!("softmax", axis = -1), &[large])
}

fn logsoftmax1(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[5, 3, 3, 4])?;
    mm.add_instruction(
        op!("logsoftmax", axis = 0),
        &[mm.transpose(x, &[2, 3, 0, 1])?],
    )
}
