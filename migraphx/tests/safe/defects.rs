//! Each defect that src/workarounds knows, shown on MIGraphX alone and then gone through the crate.
//!
//! The C calls bypass the crate's lock, and some crash, so each case has a process of its own.

use std::os::unix::process::ExitStatusExt;
use std::ptr::null_mut;

use migraphx::sys::{self, migraphx_status};
use migraphx::{
    Argument, BoxError, CompiledProgram, DataType, OnnxOptions, Program, ProgramBuilder, Shape,
    Target,
};
use testkit::onnx::{Graph, Node, Tensor, Type};
use testkit::{Trial, isolated, isolated_output};

use crate::custom::reversing;
use crate::files::{resave_plainly, save_plainly, two_value_loop};
use crate::support::{Outcome, build, floats, member, on_device, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["defects" =>
        an_if_binds_the_wrong_inputs,
        a_branch_that_returns_an_outer_value_never_compiles,
        saving_loses_the_order_of_a_loops_parameters,
        an_input_called_scratch_aborts,
        fill_writes_to_its_input,
        fill_has_the_cpu_write_to_device_memory,
        a_host_operation_is_given_device_memory,
        an_empty_literal_is_saved_but_cannot_be_loaded,
    ]
}

/// Said once the crate has got a program right, before MIGraphX alone dies of it.
pub(crate) const RIGHT: &str = "right so far";

#[track_caller]
fn succeeds(status: Result<migraphx_status, sys::LoadError>) {
    assert_eq!(status.unwrap(), migraphx_status::migraphx_status_success);
}

/// Compiles for host memory with no workaround.
pub(crate) fn compile_bare(program: Program, target: Target) -> CompiledProgram {
    target.load().unwrap();
    let (program, mut options) = (program.into_raw(), null_mut());
    // SAFETY: the handles are live. The program may well misbehave, which is what the callers show.
    unsafe {
        succeeds(sys::migraphx_compile_options_create(&raw mut options));
        succeeds(sys::migraphx_compile_options_set_offload_copy(
            options, true,
        ));
        succeeds(sys::migraphx_program_compile(
            program,
            target.as_raw().unwrap(),
            options,
        ));
        succeeds(sys::migraphx_compile_options_destroy(options));
        CompiledProgram::from_raw(program).unwrap()
    }
}

/// Asserts that `body` ends its process with `signal`, after saying `last_words`.
pub(crate) fn dies(signal: i32, last_words: &[&str], body: impl FnOnce() -> Outcome) {
    let output = isolated_output(&[], || body().unwrap());
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.signal() == Some(signal)
            && last_words.iter().all(|words| said.contains(words)),
        "{}: {said}",
        output.status
    );
}

pub(crate) fn alone(body: impl FnOnce() -> Outcome) {
    isolated(&[], || body().unwrap());
}

/// `if cond { -x } else { x + x }` where the branches take `x` as a parameter, or else
/// `if cond { x } else { x }` where they take it from outside.
fn choice(has_parameters: bool) -> Result<Program, BoxError> {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let branches = [builder.create_module("a")?, builder.create_module("b")?];
    let mut inputs = vec![main.add_parameter("cond", &Shape::scalar(DataType::Bool)?)?];
    let x = main.add_parameter("x", &floats(&[2]))?;
    for (branch, (operator, operands)) in branches.iter().zip([("neg", 1), ("add", 2)]) {
        let mut result = x;
        if has_parameters {
            let own = branch.add_parameter("x", &floats(&[2]))?;
            result = branch.add_instruction(operator, &[own; 2][..operands])?;
        }
        branch.add_return(&[result])?;
    }
    inputs.extend(has_parameters.then_some(x));
    let results = main.add_instruction_with_modules("if", &inputs, &branches)?;
    main.add_return(&[member(main, results, 0)?])?;
    Ok(builder.build()?)
}

fn choose(mut program: CompiledProgram) -> migraphx::Result<Vec<Argument<'static>>> {
    program.eval([
        ("cond", &Argument::scalar(true)),
        ("x", &vector(&[1_f32, 2.])),
    ])
}

fn an_if_binds_the_wrong_inputs() {
    alone(|| {
        let right = [vector(&[-1_f32, -2.])];
        assert_ne!(choose(compile_bare(choice(true)?, Target::Gpu))?, right);
        assert_eq!(choose(choice(true)?.compile(Target::Gpu)?)?, right);
        Ok(())
    });
}

fn a_branch_that_returns_an_outer_value_never_compiles() {
    dies(libc::SIGPROF, &[RIGHT], || {
        assert_eq!(
            choose(choice(false)?.compile(Target::Gpu)?)?,
            [vector(&[1_f32, 2.])]
        );
        eprintln!("{RIGHT}");
        // SAFETY: zeros are a valid timer, which counts the process's CPU time. There is no kernel
        // to compile, so a second is ample.
        unsafe {
            let mut timer: libc::itimerval = std::mem::zeroed();
            timer.it_value.tv_sec = 1;
            libc::setitimer(libc::ITIMER_PROF, &timer, null_mut());
        }
        compile_bare(choice(false)?, Target::Gpu);
        Ok(())
    });
}

fn saving_loses_the_order_of_a_loops_parameters() {
    alone(|| {
        let file = tempfile::NamedTempFile::new()?;
        let run = |mut program: CompiledProgram| {
            program
                .eval([("a", &vector(&[100_f32])), ("b", &vector(&[1_f32]))])
                .ok()
        };
        let right = Some(vec![vector(&[107_f32]), vector(&[8_f32])]);
        let program = two_value_loop()?.compile(Target::Ref)?;
        program.save(&file)?;
        assert_eq!(run(CompiledProgram::load(&file)?), right);
        save_plainly(program.as_raw(), file.path())?;
        assert_ne!(run(CompiledProgram::load(&file)?), right);
        Ok(())
    });
}

fn an_input_called_scratch_aborts() {
    dies(
        libc::SIGABRT,
        &["get_parameter_shape(name) == shape{}"],
        || {
            let graph = Graph::new().input("scratch", Type::F32, &[1]);
            let model = graph.op("Identity", &["scratch"], "y").output("y").model();
            compile_bare(
                Program::parse_onnx_buffer(&model, &OnnxOptions::new())?,
                Target::Gpu,
            );
            Ok(())
        },
    );
}

/// Fills a view of `x` with fives, and also returns `-y`.
fn filling() -> migraphx::Result<Program> {
    build(
        &[("x", floats(&[2])), ("y", floats(&[2]))],
        |main, inputs| {
            let five = main.add_literal_from(&vector(&[5_f32]))?;
            let view = main.add_instruction("identity", &inputs[..1])?;
            Ok(vec![
                main.add_instruction("fill", &[five, view])?,
                main.add_instruction("neg", &inputs[1..])?,
            ])
        },
    )
}

fn fill_writes_to_its_input() {
    alone(|| {
        let (program, ones) = (filling()?.compile(Target::Ref)?, vector(&[1_f32; 2]));
        let (x, y, mut map, mut results) = (ones.to_raw()?, ones.to_raw()?, null_mut(), null_mut());
        // SAFETY: the handles are live, and the arguments own memory that fits the program.
        let after = unsafe {
            succeeds(sys::migraphx_program_parameters_create(&raw mut map));
            succeeds(sys::migraphx_program_parameters_add(map, c"x".as_ptr(), x));
            succeeds(sys::migraphx_program_parameters_add(map, c"y".as_ptr(), y));
            succeeds(sys::migraphx_program_run(
                &raw mut results,
                program.as_raw(),
                map,
            ));
            Argument::from_raw(x)?
        };
        assert_eq!(after, vector(&[5_f32; 2]));
        Ok(())
    });
}

fn fill_has_the_cpu_write_to_device_memory() {
    // Many cards map their memory for the CPU.
    Target::Gpu.load().unwrap();
    testkit::softgpu::require();
    dies(libc::SIGSEGV, &[RIGHT], || {
        let inputs = filling()?.generate_inputs(0)?;
        let results = filling()?.compile(Target::Gpu)?.eval(&inputs)?;
        assert_eq!(results[0], vector(&[5_f32; 2]));
        eprintln!("{RIGHT}");
        compile_bare(filling()?, Target::Gpu).eval(&inputs)?;
        Ok(())
    });
}

/// `custom::it_runs_on_the_gpu_target` shows the workaround, which changes no instruction.
fn a_host_operation_is_given_device_memory() -> Outcome {
    let listing = on_device(reversing("on_the_host")?)?.to_string();
    assert!(listing.contains("= on_the_host(x,"), "{listing}");
    Ok(())
}

fn an_empty_literal_is_saved_but_cannot_be_loaded() {
    alone(check_empty_literals);
}

fn check_empty_literals() -> Outcome {
    let join = |output| {
        let join = Node::new("Concat", &["x", "x"], &[output]).attr("axis", 0);
        Graph::new().node(join).output(output)
    };
    let choose = Node::new("If", &["cond"], &["y"])
        .attr("then_branch", join("first"))
        .attr("else_branch", join("second"));
    let graph = Graph::new()
        .input("cond", Type::BOOL, &[])
        .input("x", Type::F32, &[2])
        .initializer("none", Tensor::new::<f32>(&[0], &[]));
    let model = graph.node(choose).output("y").model();
    let program = Program::parse_onnx_buffer(&model, &OnnxOptions::new())?;
    let file = tempfile::NamedTempFile::new()?;
    program.save(&file)?;
    let refusal = std::panic::catch_unwind(|| resave_plainly(file.path()).unwrap());
    assert!(refusal.is_err(), "MIGraphX alone loads it");
    for (program, target) in [(program, Target::Gpu), (Program::load(&file)?, Target::Ref)] {
        assert_eq!(
            self::choose(program.compile(target)?)?,
            [vector(&[1_f32, 2., 1., 2.])]
        );
    }
    let built = build(&[("x", floats(&[2]))], |main, x| {
        main.add_literal::<f32>(&floats(&[0]), &[])?;
        Ok(vec![main.add_instruction("neg", x)?])
    })?;
    built.save(&file)?;
    Program::load(&file)?;
    let results = built
        .compile(Target::Gpu)?
        .eval([("x", &vector(&[1_f32, 2.]))])?;
    assert_eq!(results, [vector(&[-1_f32, -2.])]);
    Ok(())
}
