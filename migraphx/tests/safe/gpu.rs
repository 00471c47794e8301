//! The `gpu` target with host memory, and its files.

use migraphx::ErrorKind::{NotSupported, WrongMemory};
use migraphx::hip::{Device, Stream};
use migraphx::{
    Argument, Cache, CacheOutcome, CompileOptions, CompiledProgram, DataType, DeviceArgument,
    OnnxOptions, Program, ProgramBuilder, Target,
};
use testkit::Trial;
use testkit::onnx::{Graph, Node, Type};

use crate::eval::{aliasing, check_dynamic, check_lookup, check_misfits, check_results_last};
use crate::files::{check_loop, resave_plainly, two_value_loop};
use crate::support::{Outcome, lookup, member, refused, relu_model, shape, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["gpu" =>
            inputs_that_do_not_fit_start_no_device_work,
            dynamic_inputs_keep_to_their_range,
            results_outlive_later_runs_and_the_program,
            saved_programs_know_which_memory_they_take,
            the_cache_keeps_options_apart_and_checks_inputs,
            an_onnx_if_may_return_an_outer_value,
            a_constant_if_passes_wide_integers_exactly,
            a_loop_runs_and_survives_saving,
    an_input_called_scratch_is_refused,
            a_program_keeps_to_its_device,
        ]
}

fn inputs_that_do_not_fit_start_no_device_work() {
    let check = || -> Outcome {
        let mut program = relu_model("4", &OnnxOptions::new())?.compile(Target::Gpu)?;
        let dispatches = || testkit::softgpu::counters().map_or(0, |counters| counters.dispatches);
        check_misfits(&mut program)?;
        let before = dispatches();
        program.eval(&program.generate_inputs(0)?)?;
        let one_run = dispatches() - before;
        check_misfits(&mut program)?;
        assert_eq!(
            dispatches() - before,
            2 * one_run,
            "only the one good run reaches the device"
        );
        Ok(())
    };
    testkit::isolated(&[], || check().unwrap());
}

fn dynamic_inputs_keep_to_their_range() -> Outcome {
    check_dynamic(
        &mut relu_model("2", &OnnxOptions::new().dynamic_input("x", [1..=2, 2..=2]))?
            .compile(Target::Gpu)?,
    )
}

fn results_outlive_later_runs_and_the_program() -> Outcome {
    check_results_last(aliasing()?.compile(Target::Gpu)?)
}

fn saved_programs_know_which_memory_they_take() {
    let check = |offload_copy: bool| -> Outcome {
        let (file, stream) = (
            tempfile::NamedTempFile::new()?,
            Stream::new(Device::new(0)?)?,
        );
        let options = CompileOptions::new().offload_copy(offload_copy);
        relu_model("2", &OnnxOptions::new())?
            .compile_with(Target::Gpu, &options)?
            .save(&file)?;
        let on_host = Argument::from_slice(&[1, 2], &[-1_f32, 2.])?;
        let on_device = DeviceArgument::upload(&stream, &on_host)?;
        for plain in [false, true] {
            if plain {
                resave_plainly(file.path())?;
            }
            let mut program = CompiledProgram::load(&file)?;
            let (from_host, from_device) = (
                program.eval([("x", &on_host)]),
                program.enqueue(&stream, [("x", &on_device)]),
            );
            let result = if offload_copy {
                refused(from_device, WrongMemory, "expects host memory");
                from_host?.remove(0)
            } else {
                refused(from_host, WrongMemory, "expects device memory");
                from_device?[0].download(&stream)?
            };
            assert_eq!(result.as_slice::<f32>()?, [0., 2.]);
        }
        Ok(())
    };
    testkit::isolated(&[], || {
        [true, false].into_iter().try_for_each(check).unwrap()
    });
}

fn the_cache_keeps_options_apart_and_checks_inputs() -> Outcome {
    let folder = tempfile::tempdir()?;
    let compile = |target, offload_copy| {
        Cache::new(folder.path()).compile(
            lookup()?,
            target,
            &CompileOptions::new().offload_copy(offload_copy),
        )
    };
    for (target, offload_copy) in [
        (Target::Gpu, true),
        (Target::Gpu, false),
        (Target::Ref, true),
    ] {
        assert!(matches!(
            compile(target, offload_copy)?.1,
            CacheOutcome::Stored
        ));
    }
    assert!(
        matches!(compile(Target::Gpu, false)?, (program, CacheOutcome::Loaded) if program.takes_device_memory())
    );
    let (mut program, outcome) = compile(Target::Gpu, true)?;
    assert!(matches!(outcome, CacheOutcome::Loaded) && program.target() == Target::Gpu);
    check_lookup(&mut program)
}

fn an_onnx_if_may_return_an_outer_value() -> Outcome {
    let branch = |operator, output| Graph::new().op(operator, &["x"], output).output(output);
    let choose = Node::new("If", &["cond"], &["y"])
        .attr("then_branch", branch("Identity", "same"))
        .attr("else_branch", branch("Neg", "negated"));
    let model = Graph::new()
        .input("cond", Type::BOOL, &[])
        .input("x", Type::F32, &[2])
        .node(choose)
        .output("y")
        .model();
    let mut program =
        Program::parse_onnx_buffer(&model, &OnnxOptions::new())?.compile(Target::Gpu)?;
    for (cond, expected) in [(true, [1_f32, 2.]), (false, [-1., -2.])] {
        assert_eq!(
            program.eval([
                ("cond", &Argument::scalar(cond)),
                ("x", &vector(&[1_f32, 2.]))
            ])?,
            [vector(&expected)]
        );
    }
    Ok(())
}

/// MIGraphX inlines the branch, and would make its parameter a new input of the program.
fn a_constant_if_passes_wide_integers_exactly() -> Outcome {
    let (builder, wide) = (ProgramBuilder::new()?, shape(DataType::I64, &[2]));
    let main = builder.main_module();
    let (passing, other) = (
        builder.create_module("passing")?,
        builder.create_module("other")?,
    );
    passing.add_return(&[passing.add_parameter("inner", &wide)?])?;
    other.add_return(&[other.add_outline(&wide)?])?;
    let inputs = [
        main.add_literal_from(&Argument::scalar(true))?,
        main.add_parameter("x", &wide)?,
    ];
    main.add_return(&[member(
        main,
        main.add_instruction_with_modules("if", &inputs, &[passing, other])?,
        0,
    )?])?;
    let x = vector(&[(1_i64 << 40) + 1, -3]);
    assert_eq!(
        builder.build()?.compile(Target::Gpu)?.eval([("x", &x)])?,
        [x]
    );
    Ok(())
}

fn a_loop_runs_and_survives_saving() -> Outcome {
    check_loop(two_value_loop()?.compile(Target::Gpu)?)
}

fn an_input_called_scratch_is_refused() -> Outcome {
    let model = Graph::new()
        .input("scratch", Type::F32, &[1])
        .op("Relu", &["scratch"], "y")
        .output("y")
        .model();
    refused(
        Program::parse_onnx_buffer(&model, &OnnxOptions::new())?.compile(Target::Gpu),
        NotSupported,
        "`scratch`",
    );
    Ok(())
}

fn a_program_keeps_to_its_device() -> Outcome {
    let Ok(second) = Device::new(1) else {
        testkit::skip("needs two devices")
    };
    let (file, current) = (tempfile::NamedTempFile::new()?, Device::current()?);
    let options = CompileOptions::new().device(second);
    let mut program = relu_model("4", &OnnxOptions::new())?.compile_with(Target::Gpu, &options)?;
    check_misfits(&mut program)?;
    program.save(&file)?;
    let mut loaded = CompiledProgram::load_on(&file, second)?;
    assert_eq!(
        (program.device(), loaded.device(), Device::current()?),
        (Some(second), Some(second), current)
    );
    std::thread::spawn(move || check_misfits(&mut loaded))
        .join()
        .expect("the thread does not panic")
}
