//! Convolutions, and the layers that follow them.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    suite.typed("test_conv", &[F32], conv);
    suite.typed("test_conv_relu", &[F32, F16], |mm, t| {
        mm.add_instruction("relu", &[conv(mm, t)?])
    });
    suite.typed("test_conv_add_relu", &[F32], |mm, t| {
        mm.add_instruction("relu", &[conv_bias(mm, t)?])
    });
    suite.typed(
        "test_conv_bias_clipped_relu",
        &[F32],
        conv_bias_clipped_relu,
    );
    suite.typed("test_conv2", &[F32], conv2);
    suite.typed("test_conv_pooling", &[F32], conv_pooling);
    suite.typed("test_convolution_backwards", &[F32], convolution_backwards);
    suite.add("test_group_conv", group_conv);
    suite.add("test_literals", literals);
    suite.add("test_conv_bn_add", conv_bn_add);
}

fn convolve<'p>(mm: Module<'p>, op: Operation, t: DataType, x: &[usize], w: &[usize]) -> Built<'p> {
    mm.add_instruction(op, &[mm.parameter("x", t, x)?, mm.parameter("w", t, w)?])
}

fn conv(mm: Module<'_>, t: DataType) -> Built<'_> {
    convolve(mm, op!("convolution"), t, &[4, 3, 3, 3], &[4, 3, 3, 3])
}

fn conv_bias(mm: Module<'_>, t: DataType) -> Built<'_> {
    let conv = conv(mm, t)?;
    let broadcast = op!("broadcast", axis = 1, out_lens = conv.shape().lengths());
    let bias = mm.add_instruction(broadcast, &[mm.constant(t, &[4], 2.0)?])?;
    mm.add_instruction("add", &[conv, bias])
}

fn conv_bias_clipped_relu(mm: Module<'_>, t: DataType) -> Built<'_> {
    let y = conv_bias(mm, t)?;
    mm.add_instruction(
        "clip",
        &[y, mm.constant_like(y, 0.0)?, mm.constant_like(y, 6.0)?],
    )
}

/// Scaled down from [1, 512, 28, 28] and [256, 512, 1, 1].
fn conv2(mm: Module<'_>, t: DataType) -> Built<'_> {
    let op = op!(
        "convolution",
        padding = [0, 0],
        stride = [1, 1],
        dilation = [1, 1]
    );
    convolve(mm, op, t, &[1, 16, 7, 7], &[8, 16, 1, 1])
}

/// Scaled down from [4, 3, 32, 32].
fn conv_pooling(mm: Module<'_>, t: DataType) -> Built<'_> {
    let conv = convolve(mm, op!("convolution"), t, &[2, 3, 8, 8], &[4, 3, 3, 3])?;
    let pooled = mm.add_instruction(op!("pooling", mode = MAX), &[conv])?;
    mm.add_instruction("relu", &[pooled])
}

fn convolution_backwards(mm: Module<'_>, t: DataType) -> Built<'_> {
    convolve(
        mm,
        op!("convolution_backwards"),
        t,
        &[1, 1, 3, 3],
        &[1, 1, 3, 3],
    )
}

fn group_conv(mm: Module<'_>) -> Built<'_> {
    convolve(
        mm,
        op!("convolution", group = 4),
        F32,
        &[1, 4, 16, 16],
        &[4, 1, 3, 3],
    )
}

fn literals(mm: Module<'_>) -> Built<'_> {
    let input = mm.generated_literal(F32, &[4, 3, 3, 3], 0)?;
    let weights = mm.generated_literal(F32, &[4, 3, 3, 3], 0)?;
    let conv = mm.add_instruction("convolution", &[input, weights])?;
    mm.add_instruction("relu", &[conv])
}

/// Scaled down from 64 channels in, 256 out and 56 by 56 pixels.
fn conv_bn_add(mm: Module<'_>) -> Built<'_> {
    let branch = |name, seed| {
        let input = mm.add_instruction("relu", &[mm.parameter(name, F32, &[1, 4, 7, 7])?])?;
        let weights = mm.generated_literal(F32, &[16, 4, 1, 1], seed)?;
        batch_norm(mm, mm.add_instruction("convolution", &[input, weights])?)
    };
    let sum = mm.add_instruction("add", &[branch("x", 1)?, branch("y", 2)?])?;
    mm.add_instruction("relu", &[sum])
}

fn batch_norm<'p>(mm: Module<'p>, x: Instruction<'p>) -> Built<'p> {
    let channels = x.shape().lengths()[1];
    let per_channel = |seed: u64| {
        let values = mm.generated_literal(F32, &[channels], seed + channels as u64)?;
        let positive = mm.add_instruction("abs", &[values])?;
        mm.add_instruction(op!("unsqueeze", axes = [1, 2]), &[positive])
    };
    let (scale, bias, mean, variance) = (
        per_channel(1)?,
        per_channel(2)?,
        per_channel(3)?,
        per_channel(4)?,
    );

    let centred = mm.add_instruction("sub", &[x, mm.broadcast_like(x, mean)?])?;
    let stable = mm.add_instruction("add", &[variance, mm.constant_like(variance, 1e-5)?])?;
    let deviation = mm.add_instruction("pow", &[stable, mm.constant_like(variance, 0.5)?])?;
    let normal = mm.add_instruction("div", &[centred, mm.broadcast_like(x, deviation)?])?;
    let scaled = mm.add_instruction("mul", &[normal, mm.broadcast_like(x, scale)?])?;
    mm.add_instruction("add", &[scaled, mm.broadcast_like(x, bias)?])
}
