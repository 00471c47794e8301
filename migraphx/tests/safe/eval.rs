//! Runs on host memory.

use std::sync::Mutex;

use migraphx::ErrorKind::{InvalidInput, InvalidModel, InvalidValue, Io};
use migraphx::{
    Argument, CompiledProgram, DataType, OnnxOptions, Operation, Program, Shape, Target,
};
use testkit::Trial;
use testkit::onnx::{Graph, Type};

use crate::support::{Outcome, build, floats, lookup, refused, relu_model, shape, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["eval" =>
            inputs_that_do_not_fit_are_named,
            dynamic_inputs_keep_to_their_range,
            fixed_and_dynamic_inputs_mix,
            inputs_may_have_any_strides_and_move,
            indices_and_divisors_in_inputs_are_checked,
            generated_inputs_obey_the_checks,
            results_outlive_inputs_later_runs_and_the_program,
            inputs_are_never_written,
            a_loop_does_not_write_to_a_constant_condition,
    empty_tensors_pass_through,
            programs_move_between_threads_and_run_in_parallel,
            models_and_targets_that_are_wrong_say_why,
        ]
}

/// `program` is a ReLU on `x`, of 1 by 4 floats.
pub(crate) fn check_misfits(program: &mut CompiledProgram) -> Outcome {
    let good = Argument::from_slice(&[1, 4], &[-1_f32, 2., -3., 4.])?;
    let short = Argument::from_slice(&[1, 3], &[0_f32; 3])?;
    refused(
        program.eval([("x", &short)]),
        InvalidInput,
        "input `x` must be f32[1, 4], but it is f32[1, 3]",
    );
    refused(
        program.eval([("x", &Argument::from_slice(&[1, 4], &[0; 4])?)]),
        InvalidInput,
        "`x` must be f32[1, 4], but it is i32",
    );
    refused(
        program.eval([]),
        InvalidInput,
        "input `x`, of shape f32[1, 4], is missing",
    );
    refused(
        program.eval([("x", &good), ("y", &good)]),
        InvalidInput,
        "no input `y`; it takes `x`: f32[1, 4]",
    );
    refused(
        program.eval([("x", &good), ("x", &good)]),
        InvalidInput,
        "`x` was given twice",
    );
    assert_eq!(
        program.eval([("x", &good)])?[0].as_slice::<f32>()?,
        [0., 2., 0., 4.]
    );
    Ok(())
}

fn inputs_that_do_not_fit_are_named() -> Outcome {
    check_misfits(&mut relu_model("4", &OnnxOptions::new())?.compile(Target::Ref)?)
}

/// `program` is a ReLU on `x`, of 1 to 2 rows of 2 floats.
pub(crate) fn check_dynamic(program: &mut CompiledProgram) -> Outcome {
    for wrong in [
        floats(&[3, 2]),
        floats(&[0, 2]),
        floats(&[2]),
        floats(&[1, 3]),
        shape(DataType::I8, &[1, 2]),
    ] {
        refused(
            program.eval([("x", &Argument::zeros(&wrong)?)]),
            InvalidInput,
            "input `x` must be f32[1..=2, 2]",
        );
    }
    for rows in [2, 1, 2] {
        let results = program.eval([(
            "x",
            &Argument::from_slice(&[rows, 2], &[-1_f32, 2., 3., -4.][..2 * rows])?,
        )])?;
        assert_eq!(
            results[0],
            Argument::from_slice(&[rows, 2], &[0_f32, 2., 3., 0.][..2 * rows])?
        );
    }
    Ok(())
}

fn dynamic_inputs_keep_to_their_range() -> Outcome {
    check_dynamic(
        &mut relu_model("2", &OnnxOptions::new().default_dimension(1..=2))?.compile(Target::Ref)?,
    )
}

fn fixed_and_dynamic_inputs_mix() -> Outcome {
    let graph = Graph::new()
        .symbolic_input("a", Type::F32, &["n"])
        .symbolic_input("b", Type::F32, &["m"]);
    let model = graph
        .op("Relu", &["a"], "y")
        .op("Relu", &["b"], "z")
        .output("y")
        .output("z")
        .model();
    let program = Program::parse_onnx_buffer(
        &model,
        &OnnxOptions::new()
            .dynamic_input("a", [1..=3])
            .input_lengths("b", &[5]),
    )?;
    assert_eq!(
        program.output_shapes(),
        [Shape::dynamic(DataType::F32, [1..=3])?, floats(&[5])]
    );
    assert_eq!(
        relu_model("2", &OnnxOptions::new().default_dimension(3))?.output_shapes(),
        [floats(&[3, 2])]
    );
    Ok(())
}

fn inputs_may_have_any_strides_and_move() -> Outcome {
    let mut program =
        single("neg", &[("x", shape(DataType::I32, &[2, 2]))])?.compile(Target::Ref)?;
    let data = [1, 2, 3, 4, 5];
    for (strides, start, expected) in [
        ([2, 1], 0, [1, 2, 3, 4]),
        ([1, 2], 0, [1, 3, 2, 4]),
        ([2, 1], 0, [1, 2, 3, 4]),
        ([2, 1], 1, [2, 3, 4, 5]),
        ([0, 1], 1, [2, 3, 2, 3]),
    ] {
        let x = Argument::with_shape(
            &Shape::with_strides(DataType::I32, &[2, 2], &strides)?,
            &data[start..][..4],
        )?;
        assert_eq!(
            program.eval([("x", &x)])?[0].to_vec::<i32>()?,
            expected.map(|value: i32| -value)
        );
    }
    let broadcast = Shape::with_strides(DataType::I32, &[2], &[0])?;
    let mut program = single("neg", &[("x", broadcast.clone())])?.compile(Target::Ref)?;
    refused(
        program.eval([("x", &vector(&[1, 2]))]),
        InvalidInput,
        "must have the strides [0]",
    );
    assert_eq!(
        program.eval([("x", &Argument::with_shape(&broadcast, &[3])?)])?[0].to_vec::<i32>()?,
        [-3, -3]
    );
    Ok(())
}

/// `program` is [`lookup`].
pub(crate) fn check_lookup(program: &mut CompiledProgram) -> Outcome {
    refused(
        program.eval([("ids", &vector(&[0, 3]))]),
        InvalidInput,
        "input `ids`: element 1 is 3",
    );
    refused(
        program.eval([("ids", &vector(&[-4, 0]))]),
        InvalidInput,
        "must lie in -3..=2",
    );
    assert_eq!(
        program.eval([("ids", &vector(&[-3, 2]))])?[0].as_slice::<f32>()?,
        [10., 30.]
    );
    Ok(())
}

fn division() -> migraphx::Result<Program> {
    single(
        "div",
        &[
            ("a", shape(DataType::I32, &[64])),
            ("b", shape(DataType::I32, &[64])),
        ],
    )
}

fn indices_and_divisors_in_inputs_are_checked() -> Outcome {
    check_lookup(&mut lookup()?.try_clone()?.compile(Target::Ref)?)?;
    let mut program = division()?.compile(Target::Ref)?;
    let mut divide =
        |a: i32, b: i32| program.eval([("a", &vector(&[a; 64])), ("b", &vector(&[b; 64]))]);
    refused(divide(1, 0), InvalidInput, "input `b`: element 0 is 0");
    refused(divide(i32::MIN, -1), InvalidInput, "must not be -1");
    assert_eq!(divide(7, -1)?[0].as_slice::<i32>()?, [-7; 64]);
    assert_eq!(
        divide(i32::MIN, 2)?[0].as_slice::<i32>()?,
        [i32::MIN / 2; 64]
    );
    Ok(())
}

fn generated_inputs_obey_the_checks() -> Outcome {
    for program in [lookup()?, division()?] {
        let mut program = program.compile(Target::Ref)?;
        for seed in 0..20 {
            program.eval(&program.generate_inputs(seed)?)?;
        }
    }
    let inputs = division()?.generate_inputs(3)?;
    assert_ne!(inputs.get("a"), inputs.get("b"));
    assert_eq!(inputs, division()?.generate_inputs(3)?);
    Ok(())
}

/// Returns `x` itself, a view of it, a constant and a computed value twice.
pub(crate) fn aliasing() -> migraphx::Result<Program> {
    build(&[("x", floats(&[2]))], |main, x| {
        let tail = Operation::new("slice")
            .attribute("axes", [0])
            .attribute("starts", [1])
            .attribute("ends", [2]);
        let doubled = main.add_instruction("add", &[x[0], x[0]])?;
        Ok(vec![
            x[0],
            main.add_instruction(tail, x)?,
            main.add_literal_from(&vector(&[7_f32, 8.]))?,
            doubled,
            doubled,
        ])
    })
}

/// What [`aliasing`] gives for `[1, 2]`.
pub(crate) fn aliasing_results() -> [Argument<'static>; 5] {
    [&[1_f32, 2.][..], &[2.], &[7., 8.], &[2., 4.], &[2., 4.]].map(vector)
}

/// `program` is [`aliasing`].
pub(crate) fn check_results_last(mut program: CompiledProgram) -> Outcome {
    let mut data = vec![1_f32, 2.];
    let mut first = program.eval([("x", &Argument::from_slice(&[2], &data)?)])?;
    data.fill(9.);
    program.eval([("x", &Argument::from_slice(&[2], &data)?)])?;
    drop((data, program));
    assert_eq!(first, aliasing_results());
    first[3].as_mut_slice::<f32>()?.fill(0.);
    assert_eq!(first[4].as_slice::<f32>()?, [2., 4.]);
    Ok(())
}

fn results_outlive_inputs_later_runs_and_the_program() -> Outcome {
    check_results_last(aliasing()?.compile(Target::Ref)?)
}

fn inputs_are_never_written() -> Outcome {
    let program = build(&[("x", floats(&[2]))], |main, x| {
        Ok(vec![main.add_instruction(
            "fill",
            &[main.add_literal_from(&vector(&[5_f32]))?, x[0]],
        )?])
    })?;
    let data = vec![1_f32, 2.];
    let results = program
        .compile(Target::Ref)?
        .eval([("x", &Argument::from_slice(&[2], &data)?)])?;
    assert_eq!(
        (
            results[0].as_slice::<f32>()?,
            &std::hint::black_box(&data)[..]
        ),
        (&[5., 5.][..], &[1., 2.][..])
    );
    Ok(())
}

fn a_loop_does_not_write_to_a_constant_condition() -> Outcome {
    static READ_ONLY: [bool; 1] = [true];
    let (builder, count, flag) = (
        migraphx::ProgramBuilder::new()?,
        shape(DataType::I64, &[1]),
        shape(DataType::Bool, &[1]),
    );
    let (main, body) = (builder.main_module(), builder.create_module("body")?);
    let (go, i) = (
        main.add_parameter("go", &flag)?,
        body.add_parameter("i", &count)?,
    );
    body.add_parameter("again", &flag)?;
    body.add_return(&[go, i])?;
    let repeat = Operation::new("loop").attribute("max_iterations", 2);
    let results = main.add_instruction_with_modules(
        repeat,
        &[main.add_literal(&count, &[2_i64])?, go],
        &[body],
    )?;
    main.add_return(&[crate::support::member(main, results, 0)?])?;
    let results = builder
        .build()?
        .compile(Target::Ref)?
        .eval([("go", &Argument::from_slice(&[1], &READ_ONLY)?)])?;
    assert_eq!(results[0].to_vec::<i64>()?, [0, 1]);
    Ok(())
}

fn empty_tensors_pass_through() -> Outcome {
    let mut program = single("relu", &[("x", floats(&[0, 3]))])?.compile(Target::Ref)?;
    let results = program.eval([("x", &Argument::from_slice::<f32>(&[0, 3], &[])?)])?;
    assert_eq!(
        (results[0].shape().lengths(), results[0].to_vec::<f32>()?),
        (&[0, 3][..], Vec::new())
    );
    Ok(())
}

fn programs_move_between_threads_and_run_in_parallel() -> Outcome {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(
        Program,
        CompiledProgram,
        Argument,
        Shape,
        migraphx::DeviceArgument,
        migraphx::Error,
    )>();
    let negation = single("neg", &[("x", shape(DataType::I32, &[1]))])?;
    let shared = Mutex::new(negation.try_clone()?.compile(Target::Ref)?);
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let (negation, shared) = (&negation, &shared);
            scope.spawn(move || {
                let mut own = negation.try_clone().unwrap().compile(Target::Ref).unwrap();
                for value in (0..200).map(|round| thread * 1000 + round) {
                    let x = vector(&[value]);
                    assert_eq!(own.eval([("x", &x)]).unwrap(), [vector(&[-value])]);
                    assert_eq!(
                        shared.lock().unwrap().eval([("x", &x)]).unwrap(),
                        [vector(&[-value])]
                    );
                    // Each thread gets its own error's text, and no other's.
                    let name = format!("missing_{value}_");
                    let error = single(name.as_str(), &[]).unwrap_err().to_string();
                    assert!(
                        error.ends_with(&format!("Operator not found: {name}")),
                        "{error}"
                    );
                }
            });
        }
    });
    Ok(())
}

fn models_and_targets_that_are_wrong_say_why() -> Outcome {
    refused(
        Program::parse_onnx("/no such folder/m.onnx"),
        Io,
        "cannot read /no such folder/m.onnx",
    );
    refused(
        Program::parse_onnx_buffer(&[], &OnnxOptions::new()),
        InvalidModel,
        "empty",
    );
    let unknown = Graph::new()
        .input("x", Type::F32, &[1])
        .op("Frobnicate", &["x"], "y")
        .output("y")
        .model();
    refused(
        Program::parse_onnx_buffer(&unknown, &OnnxOptions::new()),
        InvalidModel,
        "Frobnicate",
    );
    assert_eq!(" GPU".parse::<Target>()?, Target::Gpu);
    refused(
        "tpu".parse::<Target>(),
        InvalidValue,
        "`ref`, `cpu` or `gpu`",
    );
    Ok(())
}
