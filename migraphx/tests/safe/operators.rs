//! Operators of the builder that need more than MIGraphX checks, or that it computes wrongly.

use migraphx::ErrorKind::{InvalidInput, InvalidProgram, NotSupported};
use migraphx::{Argument, DataType, Operation, Program, Result, Shape, Target};
use testkit::Trial;

use crate::support::{Outcome, build, floats, refused, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["operators" =>
        a_depth_that_wraps_is_refused,
        lengths_that_wrap_are_refused,
        pad_reflects_and_repeats_the_edge,
        pad_reflects_on_the_gpu,
        a_pad_before_a_window_is_kept,
        only_known_operators_are_safe,
    ]
}

fn eval(program: Program, name: &str, input: &Argument) -> Result<Vec<f64>> {
    program.compile(Target::Ref)?.eval([(name, input)])?[0].to_f64_vec()
}

fn a_depth_that_wraps_is_refused() -> Outcome {
    let one_hot = |depth: &Argument, is_literal| {
        let program = build(&[("depth", depth.shape().clone())], |main, given| {
            let indices = main.add_literal_from(&vector(&[0_i64, 1, 1, 0]))?;
            let depth = if is_literal {
                main.add_literal_from(depth)?
            } else {
                given[0]
            };
            let values = main.add_literal_from(&vector(&[0_f32, 1.]))?;
            Ok(vec![
                main.add_instruction("onehot", &[indices, depth, values])?,
            ])
        });
        eval(program?, "depth", depth)
    };
    for depth in [vector(&[1_i64 << 62]), vector(&[2_f32.powi(62)])] {
        refused(
            one_hot(&depth, false),
            InvalidInput,
            "the depth of `onehot`",
        );
        refused(
            one_hot(&depth, true),
            InvalidProgram,
            "the depth of `onehot`",
        );
    }
    for depth in [vector(&[2_i64]), vector(&[2_f32])] {
        assert_eq!(one_hot(&depth, false)?, [1., 0., 0., 1., 0., 1., 1., 0.]);
    }
    Ok(())
}

fn lengths_that_wrap_are_refused() -> Outcome {
    let resize = Operation::new("resize").attribute("mode", "nearest");
    let resize = resize.attribute("nearest_mode", "floor");
    let resize = resize.attribute("coordinate_transformation_mode", "asymmetric");
    let allocate = Operation::new("allocate").attribute("buf_type", DataType::F32);
    let integers = [vector(&[1_i64 << 62, 4]), vector(&[2_i64, 4])];
    let scales = [vector(&[2_f32.powi(62), 1.]), vector(&[2_f32, 1.])];
    for (operation, [wrapping, sound]) in [
        (allocate, &integers),
        (Operation::new("broadcast_with_dims"), &integers),
        (resize.clone(), &integers),
        (resize, &scales),
    ] {
        let program = || {
            build(&[("lengths", sound.shape().clone())], |main, lengths| {
                let inputs = [main.add_outline(&floats(&[1, 4]))?, lengths[0]];
                let first = usize::from(operation.name() == "allocate");
                Ok(vec![main.add_instruction(&operation, &inputs[first..])?])
            })
        };
        refused(
            eval(program()?, "lengths", wrapping),
            InvalidInput,
            operation.name(),
        );
        assert_eq!(eval(program()?, "lengths", sound)?.len(), 8);
    }
    Ok(())
}

const REFLECT: u8 = 1;
const EDGE: u8 = 2;

fn pad(mode: u8, pads: [u8; 4]) -> Operation {
    Operation::new("pad")
        .attribute("mode", mode)
        .attribute("pads", pads)
}

fn padded(operation: &Operation, target: Target) -> Result<Vec<f32>> {
    let x = Argument::from_slice(&[1, 3], &[1_f32, 2., 3.])?;
    let program = single(operation, &[("x", x.shape().clone())])?;
    program.compile(target)?.eval([("x", &x)])?[0].to_vec()
}

fn pad_reflects_and_repeats_the_edge() -> Outcome {
    for (operation, expected) in [
        (pad(REFLECT, [0, 2, 0, 1]), &[3., 2., 1., 2., 3., 2.][..]),
        (
            pad(REFLECT, [0, 0, 0, 5]),
            &[1., 2., 3., 2., 1., 2., 3., 2.],
        ),
        (pad(REFLECT, [1, 0, 0, 0]), &[1., 2., 3., 1., 2., 3.]),
        (pad(EDGE, [0, 1, 1, 0]), &[1., 1., 2., 3., 1., 1., 2., 3.]),
        (pad(EDGE, [0; 4]), &[1., 2., 3.]),
    ] {
        assert_eq!(padded(&operation, Target::Ref)?, expected, "{operation}");
    }
    let x = vector(&[1_f32, 2.]);
    let bare = build(&[("x", x.shape().clone())], |main, x| {
        let edge = Operation::new("pad")
            .attribute("mode", EDGE)
            .attribute("pads", [1, 0]);
        // SAFETY: there are two pads for the one dimension.
        Ok(vec![unsafe {
            main.add_instruction_unchecked(edge, x, &[])
        }?])
    })?;
    assert_eq!(eval(bare, "x", &x)?, [0., 1., 2.]);
    let rows = [("x", Shape::dynamic(DataType::F32, [2..=4, 3..=3])?)];
    refused(
        single(pad(EDGE, [1, 0, 0, 0]), &rows),
        NotSupported,
        "axis 0",
    );
    single(pad(EDGE, [0, 1, 0, 0]), &rows)?;
    Ok(())
}

fn pad_reflects_on_the_gpu() -> Outcome {
    let result = padded(&pad(REFLECT, [0, 2, 0, 1]), Target::Gpu)?;
    assert_eq!(result, [3., 2., 1., 2., 3., 2.]);
    Ok(())
}

fn a_pad_before_a_window_is_kept() -> Outcome {
    let x = Argument::from_slice(&[1, 1, 1, 2], &[-1_f32, -2.])?;
    let max = Operation::new("pooling")
        .attribute("mode", 1)
        .attribute("lengths", [1, 2]);
    for (window, value, expected) in [
        (max, 0_f32, [0., -1.]),
        ("convolution".into(), 5., [4., -3.]),
    ] {
        let program = build(&[("x", x.shape().clone())], |main, x| {
            let pad = Operation::new("pad").attribute("pads", [0, 0, 0, 1, 0, 0, 0, 0]);
            let mut inputs = vec![main.add_instruction(pad.attribute("value", value), x)?];
            if window.name() == "convolution" {
                inputs.push(main.add_literal(&floats(&[1, 1, 1, 2]), &[1_f32; 2])?);
            }
            Ok(vec![main.add_instruction(&window, &inputs)?])
        })?;
        assert_eq!(eval(program, "x", &x)?, expected);
    }
    Ok(())
}

fn only_known_operators_are_safe() {
    let inputs = [("x", floats(&[1]))];
    refused(
        single("split_fused_reduce", &inputs),
        InvalidProgram,
        "add_instruction_unchecked",
    );
}
