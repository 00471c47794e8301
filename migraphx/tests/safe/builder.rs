//! The builder refuses what would crash MIGraphX, and stays usable.

use migraphx::ErrorKind::{InvalidProgram, InvalidShape, InvalidValue, NotSupported};
use migraphx::{
    Argument, DataType, Instruction, Module, Operation, ProgramBuilder, Result, Shape, Target,
};
use testkit::Trial;

use crate::support::{Outcome, build, floats, member, refused, shape, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["builder" =>
            errors_carry_migraphx_reason_and_leave_the_builder_usable,
            names_are_unique_and_not_reserved,
            text_in_attributes_stays_text,
            instructions_stay_in_their_builder_and_scope,
            a_program_must_be_complete,
            an_if_needs_its_inputs,
            a_loop_runs_and_is_checked,
            constant_indices_and_divisors_are_checked,
            attributes_out_of_range_are_refused,
    inputs_that_an_operator_trusts_are_checked,
            values_without_memory_cannot_be_used,
        ]
}

fn errors_carry_migraphx_reason_and_leave_the_builder_usable() -> Outcome {
    let program = build(
        &[("x", floats(&[2])), ("y", floats(&[3]))],
        |main, inputs| {
            let error = main
                .add_instruction("add", inputs)
                .expect_err("the lengths differ");
            assert_eq!(
                (error.function(), error.code()),
                (Some("migraphx_module_add_instruction"), Some(4))
            );
            assert!(
                error
                    .to_string()
                    .ends_with("code 4: same_dims: add: Dimensions do not match"),
                "{error}"
            );
            refused(
                main.add_instruction("frobnicate", inputs),
                InvalidProgram,
                "Operator not found: frobnicate",
            );
            refused(
                main.add_instruction(Operation::new("concat").attribute("axes", 0), inputs),
                InvalidProgram,
                "No key 'axes'",
            );
            Ok(vec![main.add_instruction("concat", inputs)?])
        },
    )?;
    let results = program.compile(Target::Ref)?.eval([
        ("x", &vector(&[1_f32, 2.])),
        ("y", &vector(&[3_f32, 4., 5.])),
    ])?;
    assert_eq!(results[0].as_slice::<f32>()?, [1., 2., 3., 4., 5.]);
    Ok(())
}

fn names_are_unique_and_not_reserved() -> Outcome {
    let builder = ProgramBuilder::new()?;
    let (main, sub, s) = (
        builder.main_module(),
        builder.create_module("sub")?,
        floats(&[1]),
    );
    main.add_parameter("x", &s)?;
    sub.add_parameter("x", &s)?;
    refused(main.add_parameter("x", &s), InvalidProgram, "already");
    refused(main.add_parameter("a\0b", &s), InvalidValue, "NUL");
    for name in ["", "scratch", "@0", "main:#output_0"] {
        refused(
            main.add_parameter(name, &s),
            InvalidProgram,
            "cannot be called",
        );
    }
    for (name, text) in [
        ("main", "already"),
        ("sub", "already"),
        ("", "cannot"),
        ("main:pointwise0", "cannot"),
        ("dim_2", "cannot"),
    ] {
        refused(builder.create_module(name), InvalidProgram, text);
    }
    Ok(())
}

fn text_in_attributes_stays_text() {
    let text = "%s%s%s%s%s%s%n \"}, \\ # é // 100%";
    let with_key = Operation::new("relu").attribute(text, 1);
    refused(
        single(with_key, &[("x", floats(&[1]))]),
        InvalidProgram,
        &format!("No key '{text}'"),
    );
    let not_a_number = Operation::new("elu").attribute("alpha", f32::NAN);
    refused(
        single(not_a_number, &[("x", floats(&[1]))]),
        NotSupported,
        "NaN",
    );
}

/// A finished module that returns `value`.
fn returning<'b>(
    builder: &'b ProgramBuilder,
    name: &str,
    value: Instruction<'b>,
) -> Result<Module<'b>> {
    let module = builder.create_module(name)?;
    module.add_return(&[value])?;
    Ok(module)
}

fn instructions_stay_in_their_builder_and_scope() -> Outcome {
    let (builder, other) = (ProgramBuilder::new()?, ProgramBuilder::new()?);
    let (main, s) = (builder.main_module(), floats(&[1]));
    let (x, cond) = (
        main.add_parameter("x", &s)?,
        main.add_parameter("cond", &shape(DataType::Bool, &[]))?,
    );
    refused(
        other.main_module().add_instruction("relu", &[x]),
        InvalidProgram,
        "another builder",
    );
    refused(
        other.main_module().add_return(&[x]),
        InvalidProgram,
        "another builder",
    );

    let first = builder.create_module("first")?;
    let inner = first.add_instruction("neg", &[x])?;
    refused(
        main.add_instruction("relu", &[inner]),
        InvalidProgram,
        "out of scope",
    );
    let (sibling, plain) = (
        returning(&builder, "sibling", inner)?,
        returning(&builder, "plain", x)?,
    );
    let choose =
        |branches: &[Module<'_>]| main.add_instruction_with_modules("if", &[cond], branches);
    refused(choose(&[first, plain]), InvalidProgram, "needs its return");
    refused(choose(&[plain, plain]), InvalidProgram, "only once");
    refused(choose(&[plain, main]), InvalidProgram, "main module");
    refused(
        choose(&[plain, other.create_module("far")?]),
        InvalidProgram,
        "another builder",
    );
    refused(choose(&[sibling, plain]), InvalidProgram, "out of scope");

    // Inside `first`, the same two are in scope.
    let nested = first.add_instruction_with_modules("if", &[cond], &[sibling, plain])?;
    first.add_return(&[member(first, nested, 0)?])?;
    refused(
        first.add_instruction("relu", &[x]),
        InvalidProgram,
        "has returned",
    );
    main.add_return(&[member(
        main,
        choose(&[first, returning(&builder, "last", x)?])?,
        0,
    )?])?;
    let results = builder
        .build()?
        .compile(Target::Ref)?
        .eval([("x", &vector(&[2_f32])), ("cond", &Argument::scalar(true))])?;
    assert_eq!(results[0].as_slice::<f32>()?, [-2.]);
    Ok(())
}

fn a_program_must_be_complete() -> Outcome {
    refused(ProgramBuilder::new()?.build(), InvalidProgram, "add_return");
    refused(
        build(&[], |_, _| Ok(Vec::new())),
        InvalidProgram,
        "at least one value",
    );
    refused(
        single(
            Operation::new("topk").attribute("k", 1),
            &[("x", floats(&[3]))],
        ),
        InvalidProgram,
        "get_tuple_elem",
    );
    let builder = ProgramBuilder::new()?;
    builder.create_module("spare")?;
    builder
        .main_module()
        .add_return(&[builder.main_module().add_outline(&floats(&[1]))?])?;
    refused(builder.build(), InvalidProgram, "`spare`");
    Ok(())
}

fn an_if_needs_its_inputs() -> Outcome {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let branch = |name| -> Result<_> {
        let module = builder.create_module(name)?;
        module.add_return(&[module.add_parameter(name, &floats(&[2]))?])?;
        Ok(module)
    };
    let branches = [branch("b")?, branch("a")?];
    let [cond, x, wide] = [vector(&[true]), vector(&[1_f32; 2]), vector(&[1_f32; 3])]
        .map(|literal| main.add_literal_from(&literal).unwrap());
    let choose =
        |inputs: &[Instruction<'_>]| main.add_instruction_with_modules("if", inputs, &branches);
    refused(choose(&[]), InvalidProgram, "the condition is missing");
    refused(choose(&[x, x, x]), InvalidProgram, "one element");
    refused(choose(&[cond, x]), InvalidProgram, r#"["a", "b"]"#);
    refused(
        choose(&[cond, x, wide]),
        InvalidProgram,
        "the parameter `b`",
    );
    refused(
        main.add_instruction("if", &[cond]),
        InvalidProgram,
        "two modules",
    );
    refused(
        main.add_instruction_with_modules("relu", &[x], &branches),
        InvalidProgram,
        "take modules",
    );
    assert_eq!(
        choose(&[cond, x, x])?.shape(),
        Shape::tuple([floats(&[2])])?
    );
    Ok(())
}

fn a_loop_runs_and_is_checked() -> Outcome {
    let (count, flag) = (shape(DataType::I64, &[]), shape(DataType::Bool, &[]));
    let doubling = |carries_counter: bool| {
        let builder = ProgramBuilder::new()?;
        let (main, body) = (builder.main_module(), builder.create_module("body")?);
        let (i, go) = (
            body.add_parameter("i", &count)?,
            body.add_parameter("go", &flag)?,
        );
        let x = body.add_parameter("x", &count)?;
        let doubled = body.add_instruction("add", &[x, x])?;
        let view_of_i =
            body.add_instruction(Operation::new("as_shape").attribute("shape", &count), &[i])?;
        body.add_return(&[
            go,
            if carries_counter { view_of_i } else { doubled },
            doubled,
        ])?;
        let inputs = [
            main.add_parameter("trips", &count)?,
            main.add_literal(&flag, &[true])?,
            main.add_literal(&count, &[1_i64])?,
        ];
        let repeat = Operation::new("loop").attribute("max_iterations", 4);
        refused(
            main.add_instruction_with_modules(&repeat, &inputs[..2], &[body]),
            InvalidProgram,
            "each of the 2 inputs",
        );
        let results = main.add_instruction_with_modules(repeat, &inputs, &[body])?;
        main.add_return(&[member(main, results, 1)?])?;
        builder.build()?.compile(Target::Ref)
    };
    refused(doubling(true), NotSupported, "iteration number");
    let mut program = doubling(false)?;
    refused(
        program.eval([("trips", &Argument::scalar(5_i64))]),
        migraphx::ErrorKind::InvalidInput,
        "0..=4",
    );
    assert_eq!(
        program.eval([("trips", &Argument::scalar(3_i64))])?[0].to_vec::<i64>()?,
        [2, 4, 8, 0]
    );
    Ok(())
}

fn constant_indices_and_divisors_are_checked() -> Outcome {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let literal = |lengths: &[usize], values: &[i32]| {
        main.add_literal(&shape(DataType::I32, lengths), values)
            .unwrap()
    };
    let table = literal(&[2, 3], &[1, 2, 3, 4, 5, 6]);
    let gather = |indices| {
        main.add_instruction(
            Operation::new("gather").attribute("axis", -1),
            &[table, indices],
        )
    };
    gather(literal(&[2], &[-3, 2]))?;
    refused(
        gather(literal(&[2], &[0, 3])),
        InvalidProgram,
        "element 1 is 3, but as an index of `gather` it must lie in -3..=2",
    );
    refused(
        gather(main.add_instruction("flatten", &[literal(&[1, 1], &[-4])])?),
        InvalidProgram,
        "is -4",
    );
    refused(
        gather(main.add_literal_from(&vector(&[0_f32]))?),
        InvalidProgram,
        "must be an integer",
    );
    main.add_instruction("gathernd", &[table, literal(&[2], &[1, 2])])?;
    refused(
        main.add_instruction("gathernd", &[table, literal(&[2], &[2, 1])]),
        InvalidProgram,
        "element 0 is 2",
    );
    let one = literal(&[1, 1], &[2]);
    refused(
        main.add_instruction("scatter_add", &[table, one, one]),
        InvalidProgram,
        "-2..=1",
    );
    refused(
        main.add_instruction("scatternd_none", &[table, one, literal(&[1, 3], &[0; 3])]),
        InvalidProgram,
        "0..=1",
    );
    refused(
        main.add_instruction("reduce_sum", &[table, literal(&[1], &[-1])]),
        InvalidProgram,
        "an axis",
    );

    let zeros = main.add_instruction(
        Operation::new("multibroadcast").attribute("out_lens", [2, 3]),
        &[literal(&[1], &[0])],
    )?;
    refused(
        main.add_instruction("div", &[table, zeros]),
        InvalidProgram,
        "must not be 0",
    );
    refused(
        main.add_instruction("div", &[literal(&[1], &[i32::MIN]), literal(&[1], &[-1])]),
        InvalidProgram,
        "must not be -1",
    );
    Ok(())
}

fn attributes_out_of_range_are_refused() {
    let x = [("x", floats(&[1, 2, 4, 4]))];
    let op = Operation::new;
    let wrong = [
        (
            op("step").attribute("axes", [0]).attribute("steps", [0]),
            "`steps` is 0",
        ),
        (op("pooling").attribute("stride", [0, 1]), "`stride` is 0"),
        (
            op("pooling").attribute("padding", [-1, 0]),
            "`padding` is -1",
        ),
        (op("softmax").attribute("axis", 4), "-4..=3"),
        (op("reduce_sum").attribute("axes", [-5]), "-4..=3"),
        (op("topk").attribute("k", -1), "`k` is -1"),
        (op("convert").attribute("target_type", 17), "DataType"),
        (
            op("as_shape").attribute("shape", floats(&[33])),
            "more elements",
        ),
        (
            op("as_shape").attribute("shape", shape(DataType::F64, &[32])),
            "reaches outside",
        ),
        (op("load").attribute("shape", floats(&[1])), "internal"),
        (op("hip::copy"), "internal"),
    ];
    for (operation, text) in wrong {
        refused(single(operation, &x), InvalidProgram, text);
    }
    refused(
        single(
            op("multibroadcast").attribute("out_lens", [1_u64 << 62, 2, 4, 4]),
            &x,
        ),
        InvalidShape,
        "larger than any memory",
    );
}

/// Bare MIGraphX crashes on each of these.
fn inputs_that_an_operator_trusts_are_checked() -> Outcome {
    let op = Operation::new;
    let wrong: [(Operation, &[&[usize]], &str); 15] = [
        (
            op("reshape").attribute("dims", [-1, 1_i64 << 32]),
            &[&[4]],
            "more elements",
        ),
        (op("argmax"), &[&[0, 2]], "may be empty"),
        (op("lrn"), &[&[3, 3]], "4 fixed dimensions"),
        (op("rnn_last_hs_output"), &[], "not 0"),
        (
            op("lstm"),
            &[&[3, 2, 2], &[1, 4, 2], &[1, 3, 1]],
            "input 2 must have the lengths [1, 4, 1]",
        ),
        (
            op("im2col"),
            &[&[1, 1, 2, 2], &[1, 2, 1, 1]],
            "the lengths [1, 1, 1, 1]",
        ),
        (op("multinomial"), &[&[4, 2], &[1, 3]], "the lengths [4, 3]"),
        (
            op("nonmaxsuppression"),
            &[&[1, 3, 3], &[1, 3, 3]],
            "4 coordinates",
        ),
        (op("pad"), &[&[2, 4]], "4 items"),
        (
            op("pad").attribute("pads", [-1, 0]),
            &[&[3]],
            "`pads` is -1",
        ),
        (
            op("pooling").attribute("lengths", [3, 3]),
            &[&[1, 1, 2, 2]],
            "the window spans 3",
        ),
        (
            op("scatter_add"),
            &[&[2, 1], &[2, 3], &[2, 3]],
            "reach beyond",
        ),
        (
            op("slice")
                .attribute("starts", [0, 1])
                .attribute("ends", [1]),
            &[&[3, 2]],
            "as many items",
        ),
        (op("topk").attribute("k", 2), &[&[1]], "1..=1"),
        (
            op("unsqueeze").attribute("axes", [0, 0]),
            &[&[3]],
            "an axis twice",
        ),
    ];
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    for (operation, lengths, text) in wrong {
        let inputs = lengths
            .iter()
            .map(|lengths| main.add_outline(&floats(lengths)))
            .collect::<Result<Vec<_>>>()?;
        refused(
            main.add_instruction(operation, &inputs),
            InvalidProgram,
            text,
        );
    }
    let rows = main.add_parameter("rows", &Shape::dynamic(DataType::F32, [2..=8])?)?;
    refused(
        main.add_instruction("gather", &[rows, main.add_literal_from(&vector(&[2]))?]),
        InvalidProgram,
        "-2..=1",
    );
    Ok(())
}

fn values_without_memory_cannot_be_used() -> Outcome {
    let program = build(&[("x", floats(&[2]))], |main, x| {
        refused(
            main.add_instruction(
                Operation::new("outline").attribute("shape", floats(&[2])),
                &[],
            ),
            InvalidProgram,
            "add_outline",
        );
        let nothing = main.add_instruction("undefined", &[])?;
        refused(
            main.add_instruction("relu", &[nothing]),
            InvalidProgram,
            "`undefined`",
        );
        refused(main.add_return(&[nothing]), InvalidProgram, "`undefined`");
        Ok(vec![main.add_instruction(
            "add",
            &[x[0], main.add_outline(&floats(&[2]))?],
        )?])
    })?;
    assert_eq!(
        program
            .compile(Target::Ref)?
            .eval([("x", &vector(&[1_f32, 2.]))])?[0]
            .as_slice::<f32>()?,
        [1., 2.]
    );
    Ok(())
}
