//! Element-wise operators, alone and in the chains that the compiler fuses.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    let unary: [(_, _, &[usize], &[DataType]); 13] = [
        (
            "test_abs",
            "abs",
            &[4, 3, 3, 3],
            &[F32, F16, BF16, F8E4M3Fn],
        ),
        ("test_acos", "acos", &[16], &[F32]),
        ("test_asin", "asin", &[16], &[F32]),
        ("test_atan", "atan", &[16], &[F32]),
        ("test_ceil", "ceil", &[2, 3, 4, 6], &[F32]),
        ("test_cos", "cos", &[8], &[F32]),
        ("test_cosh", "cosh", &[16], &[F32]),
        ("test_erf", "erf", &[2, 3, 4, 6], &[F32]),
        ("test_floor", "floor", &[2, 3, 4, 6], &[F32]),
        ("test_sin", "sin", &[10], &[F32, F16]),
        ("test_sinh", "sinh", &[16], &[F32]),
        ("test_tan", "tan", &[16], &[F32]),
        ("test_tanh", "tanh", &[4, 3, 3, 3], &[F32, BF16]),
    ];
    for (name, op, lens, types) in unary {
        suite.typed(name, types, move |mm, t| apply(mm, op, t, lens, &["x"]));
    }
    suite.add("test_neg", |mm| {
        apply(mm, "neg", F64, &[2, 3, 4, 6], &["x"])
    });
    suite.add("test_not", |mm| apply(mm, "not", Bool, &[4], &["x"]));
    suite.add("test_recip", |mm| apply(mm, "recip", F32, &[3], &["x"]));
    suite.add("test_sigmoid", |mm| {
        apply(mm, "sigmoid", F32, &[4, 3, 3, 3], &["x"])
    });
    suite.add("test_sign", |mm| {
        apply(mm, "sign", F64, &[2, 3, 4, 6], &["x"])
    });
    suite.typed("test_exp", &[F32], |mm, t| of_abs(mm, "exp", t, &[6]));
    suite.typed("test_log", &[F32], |mm, t| of_abs(mm, "log", t, &[6]));
    suite.typed("test_sqrt", &[F32], |mm, t| {
        of_abs(mm, "sqrt", t, &[2, 3, 4, 6])
    });

    let floats = [F32, F16, BF16, F8E4M3Fnuz, F8E5M2Fnuz, F8E4M3Fn, F8E5M2];
    suite.typed("test_add", &floats, |mm, t| apply(mm, "add", t, &[8], XY));
    suite.add("test_mul", |mm| apply(mm, "mul", F32, &[3], XY));
    suite.add("test_and", |mm| apply(mm, "logical_and", Bool, &[3], XY));
    suite.add("test_or", |mm| apply(mm, "logical_or", Bool, &[3], XY));
    suite.add("test_xor", |mm| apply(mm, "logical_xor", Bool, &[3], XY));
    suite.add("test_greater", |mm| {
        apply(mm, "greater", F64, &[2, 3, 4, 6], XY)
    });
    suite.add("test_less", |mm| apply(mm, "less", F64, &[2, 3, 4, 6], XY));
    suite.add("test_prelu_brcst", |mm| {
        apply(mm, "prelu", F32, &[6], &["x", "slp"])
    });
    suite.typed("test_bitwise_and", &[I32, U8], |mm, t| {
        apply(mm, "bitwise_and", t, &[8], XY)
    });
    for (op, t) in [("max", F32), ("min", F64)] {
        suite.add(format!("test_min_max<{op},{t}>"), move |mm| {
            apply(mm, op, t, &[128], XY)
        });
    }

    suite.add("test_add_broadcast", |mm| {
        add_broadcast(mm, &[2, 2, 3], &[2, 2], 0)
    });
    suite.add("test_add_broadcast2", |mm| {
        add_broadcast(mm, &[2, 3, 4], &[3], 1)
    });
    suite.add("test_add_broadcast3", |mm| {
        add_broadcast(mm, &[2, 4, 5], &[4], 1)
    });
    suite.add("test_add_relu", |mm| add_then(mm, "relu"));
    suite.add("test_add_sigmoid", |mm| add_then(mm, "sigmoid"));
    suite.add("test_add_tanh", |mm| add_then(mm, "tanh"));
    suite.add("test_triadd", |mm| twice(mm, "add"));
    suite.add("test_sub", |mm| twice(mm, "sub"));
    suite.add("test_div", |mm| twice(mm, "div"));
    suite.add("test_gelu", |mm| {
        gelu(mm, mm.parameter("x", F32, &[1, 1, 5])?)
    });
    suite.add("test_add_gelu", |mm| {
        gelu(mm, apply(mm, "add", F32, &[1, 1, 5], XY)?)
    });
    suite.typed("test_fmod", &[F32], |mm, t| remainder(mm, "fmod", t));
    suite.typed("test_mod", &[F32], |mm, t| remainder(mm, "mod", t));
    suite.add("test_mul_add", mul_add);
    suite.add("test_sub_int", sub_int);
    suite.add("test_equal_brcst", equal_brcst);
    suite.add("test_clip", clip);
    suite.add("test_trans_tanh", trans_tanh);
    suite.add("test_where2", where2);
    suite.add("test_quantizelinear", |mm| {
        quantization(mm, "quantizelinear", F32)
    });
    suite.add("test_dequantizelinear", |mm| {
        quantization(mm, "dequantizelinear", I8)
    });
    suite.typed("test_isnan", &[F32], |mm, _| isnan(mm));
    suite.typed("test_pow", &[F32], pow);
}

const XY: &[&str] = &["x", "y"];

/// `op` of parameters that all have one shape.
fn apply<'p>(mm: Module<'p>, op: &str, t: DataType, lens: &[usize], names: &[&str]) -> Built<'p> {
    let inputs = names.iter().map(|name| mm.parameter(name, t, lens));
    mm.add_instruction(op, &inputs.collect::<Result<Vec<_>>>()?)
}

fn of_abs<'p>(mm: Module<'p>, op: &str, t: DataType, lens: &[usize]) -> Built<'p> {
    mm.add_instruction(op, &[apply(mm, "abs", t, lens, &["x"])?])
}

fn add_broadcast<'p>(mm: Module<'p>, x_lens: &[usize], y_lens: &[usize], axis: i64) -> Built<'p> {
    let x = mm.parameter("x", F32, x_lens)?;
    let y = mm.parameter("y", F32, y_lens)?;
    let by = mm.add_instruction(op!("broadcast", axis = axis, out_lens = x_lens), &[y])?;
    mm.add_instruction("add", &[x, by])
}

fn add_then<'p>(mm: Module<'p>, activation: &str) -> Built<'p> {
    mm.add_instruction(activation, &[apply(mm, "add", F32, &[4, 3, 3, 3], XY)?])
}

fn twice<'p>(mm: Module<'p>, op: &str) -> Built<'p> {
    let first = apply(mm, op, F32, &[3], XY)?;
    mm.add_instruction(op, &[first, mm.parameter("z", F32, &[3])?])
}

fn gelu<'p>(mm: Module<'p>, x: Instruction<'p>) -> Built<'p> {
    let mul_half = mm.add_instruction("mul", &[x, mm.constant_like(x, 0.5)?])?;
    let div = mm.add_instruction("div", &[x, mm.constant_like(x, std::f32::consts::SQRT_2)?])?;
    let erf = mm.add_instruction("erf", &[div])?;
    let add_one = mm.add_instruction("add", &[erf, mm.constant_like(x, 1.0)?])?;
    mm.add_instruction("mul", &[mul_half, add_one])
}

fn remainder<'p>(mm: Module<'p>, op: &str, t: DataType) -> Built<'p> {
    let x = mm.parameter("x", t, &[64])?;
    let y = mm.parameter("y", t, &[64])?;
    let is_zero = mm.add_instruction("equal", &[y, mm.constant_like(y, 0.0)?])?;
    let divisor = mm.add_instruction("where", &[is_zero, mm.constant_like(y, 1e-3)?, y])?;
    mm.add_instruction(op, &[x, divisor])
}

fn mul_add(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[2, 3])?;
    let broadcast = op!("broadcast", axis = 1, out_lens = [2, 3]);
    let a = mm.add_instruction(&broadcast, &[mm.parameter("a", F32, &[3])?])?;
    let b = mm.add_instruction(&broadcast, &[mm.parameter("b", F32, &[3])?])?;
    let mul = mm.add_instruction("mul", &[x, a])?;
    mm.add_instruction("add", &[mul, b])
}

fn sub_int(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", I16, &[4, 5])?;
    let y = mm.parameter("y", I16, &[2, 3, 4, 5])?;
    mm.add_instruction("sub", &[y, mm.broadcast_like(y, x)?])
}

fn equal_brcst(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[3, 3])?;
    let y = mm.parameter("y", F32, &[3, 1])?;
    mm.add_instruction("equal", &[x, mm.broadcast_like(x, y)?])
}

fn clip(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[3])?;
    mm.add_instruction(
        "clip",
        &[x, mm.constant_like(x, 0.0)?, mm.constant_like(x, 6.0)?],
    )
}

fn trans_tanh(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[4, 3, 3, 3])?;
    let tanh = mm.add_instruction("tanh", &[mm.transpose(x, &[0, 1, 3, 2])?])?;
    let sum = mm.add_instruction("add", &[tanh, tanh])?;
    mm.add_instruction("contiguous", &[sum])
}

fn where2(mm: Module<'_>) -> Built<'_> {
    let b = mm.parameter("b", Bool, &[1, 3, 4, 5])?;
    let x = mm.broadcast_like(b, mm.parameter("x", F32, &[1])?)?;
    let y = mm.broadcast_like(b, mm.parameter("y", F32, &[1])?)?;
    mm.add_instruction("where", &[b, x, y])
}

fn quantization<'p>(mm: Module<'p>, op: &str, t: DataType) -> Built<'p> {
    let x = mm.parameter("x", t, &[2, 2, 2])?;
    let scale = mm.parameter("scale", F32, &[2, 2, 2])?;
    let zero_point = mm.parameter("zero_point", I8, &[2, 2, 2])?;
    mm.add_instruction(op, &[x, scale, zero_point])
}

fn isnan(mm: Module<'_>) -> Built<'_> {
    let x = mm.parameter("x", F32, &[2])?;
    let nan = mm.literal(&[], &[f32::NAN])?;
    let joined = mm.add_instruction(op!("concat", axis = 0), &[x, nan])?;
    mm.add_instruction("isnan", &[joined])
}

fn pow(mm: Module<'_>, t: DataType) -> Built<'_> {
    let base = mm.parameter("x", t, &[6])?;
    mm.add_instruction("pow", &[base, mm.constant(t, &[6], 2.0)?])
}
