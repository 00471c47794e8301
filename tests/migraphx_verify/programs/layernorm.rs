//! Normalisations written out as the parsers write them, for the compiler to recognise.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    let plain: [(_, _, &[usize], _); 5] = [
        ("test_layernorm", F32, &[1, 2, 5], 1e-12),
        ("test_layernorm2", F32, &[1, 4, 24], 1e-12),
        ("test_layernorm_fp16", F16, &[1, 24, 64], 1e-12),
        ("test_layernorm_bf16", BF16, &[1, 24, 64], 1e-12),
        ("test_layernorm_eps", F32, &[1, 2, 5], 1e-5),
    ];
    for (name, t, lens, epsilon) in plain {
        suite.add(name, move |mm| {
            layernorm(mm, mm.parameter("x", t, lens)?, epsilon)
        });
    }
    suite.add("test_layernorm_triadd", layernorm_triadd);
    suite.typed("test_instancenorm", &[F32], instancenorm);
}

/// `add_layernorm` of test/include/layernorm.hpp.
fn layernorm<'p>(mm: Module<'p>, x: Instruction<'p>, epsilon: f32) -> Built<'p> {
    let (t, width) = (x.shape().data_type(), x.shape().lengths()[2]);
    let scale = mm.parameter("scale", t, &[width])?;
    let bias = mm.parameter("bias", t, &[width])?;

    let mean = mm.add_instruction(op!("reduce_mean", axes = [2]), &[x])?;
    let centred = mm.add_instruction("sub", &[x, mm.broadcast_like(x, mean)?])?;
    let square = mm.add_instruction("pow", &[centred, mm.constant_like(x, 2.0)?])?;
    let variance = mm.add_instruction(op!("reduce_mean", axes = [2]), &[square])?;
    let stable = mm.add_instruction("add", &[variance, mm.constant_like(variance, epsilon)?])?;
    let deviation = mm.add_instruction("sqrt", &[stable])?;
    let normal = mm.add_instruction("div", &[centred, mm.broadcast_like(x, deviation)?])?;
    let scaled = mm.add_instruction("mul", &[normal, mm.broadcast_like(x, scale)?])?;
    mm.add_instruction("add", &[scaled, mm.broadcast_like(x, bias)?])
}

fn layernorm_triadd(mm: Module<'_>) -> Built<'_> {
    let [x, y, z] = ["x", "y", "z"].map(|name| mm.parameter(name, F32, &[1, 4, 24]));
    let add1 = mm.add_instruction("add", &[x?, y?])?;
    let add2 = mm.add_instruction("add", &[add1, z?])?;
    layernorm(mm, add2, 1e-12)
}

fn instancenorm(mm: Module<'_>, t: DataType) -> Built<'_> {
    let x = mm.parameter("x", t, &[1, 2, 5, 5])?;
    let scale = mm.broadcast_like(x, mm.parameter("scale", t, &[1, 2, 1, 1])?)?;
    let bias = mm.broadcast_like(x, mm.parameter("bias", t, &[1, 2, 1, 1])?)?;
    let mean_of = |values| {
        mm.broadcast_like(
            x,
            mm.add_instruction(op!("reduce_mean", axes = [2, 3]), &[values])?,
        )
    };

    let mean = mean_of(x)?;
    let centred = mm.add_instruction("sub", &[x, mean])?;
    let variance = mean_of(mm.add_instruction("sqdiff", &[x, mean])?)?;
    let stable = mm.add_instruction("add", &[variance, mm.constant_like(x, 1e-5)?])?;
    let rsqrt = mm.add_instruction("rsqrt", &[stable])?;
    let normal = mm.add_instruction("mul", &[centred, rsqrt])?;
    let scaled = mm.add_instruction("mul", &[scale, normal])?;
    mm.add_instruction("add", &[scaled, bias])
}
