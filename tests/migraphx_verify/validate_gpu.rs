//! Faults that `validate_gpu` must catch.

use std::ffi::CString;

use rocm::migraphx::internals::{
    Context, analyze_streams, check_context_kept, dry_run, validate_gpu,
};
use rocm::migraphx::verify::{Case, Outcome, Report, Verifier};
use rocm::migraphx::{BoxError, CompileOptions, CompiledProgram, ErrorKind, Program, Target, sys};

use crate::controls::small_product;
use crate::prelude::*;
use crate::suite::build;

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["harness" =>
        a_stream_race_fails,
        ported_programs_do_not_race_on_two_streams,
        an_exception_becomes_an_error,
        a_context_that_is_not_shared_fails,
        a_context_belongs_to_one_program_and_may_outlive_it,
    ]
}

fn rejection(report: &Report) -> String {
    match report.outcome(Target::Gpu) {
        Some(Outcome::Rejected(reason)) if !report.passed() => reason.to_string(),
        _ => panic!("the harness missed the fault: {report}"),
    }
}

/// Two chains of products that the scheduler puts on a stream each, if it has two.
fn branches() -> Result<Program> {
    build(|p| {
        let mm = p.main_module();
        let x = mm.parameter("x", F32, &[4, 4])?;
        let branch = |name| {
            let w = mm.parameter(name, F32, &[4, 4])?;
            (0..3).try_fold(x, |product, _| mm.add_instruction("dot", &[product, w]))
        };
        mm.add_return(&[mm.add_instruction("dot", &[branch("v")?, branch("w")?])?])
    })
}

/// By default MIGraphX uses one stream, which leaves `analyze_streams` nothing to find.
fn with_two_streams(body: fn() -> Result<(), BoxError>) {
    testkit::isolated(&[("MIGRAPHX_NSTREAMS", "2")], || body().unwrap());
}

/// Turns one operator of a compiled program into another, by way of its saved form.
fn replace_operator(program: &mut CompiledProgram, old: &str, new: &str) -> Result<(), BoxError> {
    let file = tempfile::NamedTempFile::new()?;
    let name = CString::new(file.path().as_os_str().as_encoded_bytes())?;
    let mut options = std::ptr::null_mut();
    // SAFETY: the program is live, the options are used between their making and their end, and
    // both strings end in NUL.
    let statuses = unsafe {
        [
            sys::migraphx_file_options_create(&mut options)?,
            sys::migraphx_file_options_set_file_format(options, c"json".as_ptr())?,
            sys::migraphx_save(program.as_raw(), name.as_ptr(), options)?,
            sys::migraphx_file_options_destroy(options)?,
        ]
    };
    assert_eq!(statuses, [sys::migraphx_status::migraphx_status_success; 4]);
    let json = std::fs::read_to_string(&file)?;
    assert!(json.contains(old), "{program}");
    std::fs::write(&file, json.replace(old, new))?;
    *program = CompiledProgram::load(&file)?;
    Ok(())
}

fn a_stream_race_fails() {
    with_two_streams(|| {
        let program = branches()?;
        let case = Case::new("branches", &program);
        let healthy = Verifier::new()
            .add_validation_for(Target::Gpu, validate_gpu)
            .verify(&case)?;
        assert!(healthy.passed(), "{healthy}");

        // The first validation stands for a scheduler that forgets to wait.
        let verifier = Verifier::new()
            .add_validation_for(Target::Gpu, |program, _| {
                replace_operator(program, "gpu::wait_event", "gpu::record_event")?;
                let (races, listing) = (analyze_streams(program)?, program.to_string());
                let [race] = &races[..] else {
                    panic!("{races:?} in {listing}")
                };
                let place = |line| listing.find(line).expect("a line of the listing");
                assert!(place(race.before()) < place(race.instruction()), "{race}");
                Ok(())
            })
            .add_validation_for(Target::Gpu, validate_gpu);
        let reason = rejection(&verifier.verify(&case)?);
        assert!(
            reason.starts_with("streams race: `@") && reason.contains("gpu::gemm"),
            "{reason}"
        );
        Ok(())
    });
}

/// Few of the ported programs have enough independent work to be spread over streams. Each of these
/// must be, so that it would race if it did not wait.
fn ported_programs_do_not_race_on_two_streams() {
    with_two_streams(|| {
        let healthy = Verifier::new().add_validation_for(Target::Gpu, validate_gpu);
        let careless = Verifier::new()
            .add_validation_for(Target::Gpu, |program, _| {
                replace_operator(program, "gpu::wait_event", "gpu::record_event")
            })
            .add_validation_for(Target::Gpu, validate_gpu);
        let entries = crate::programs::all().entries;
        for name in ["test_topk_1", "test_loop"] {
            let entry = entries.iter().find(|entry| entry.name == name).expect(name);
            let report = entry.verify(&healthy)?;
            assert!(report.passed(), "{report}");
            let reason = rejection(&entry.verify(&careless)?);
            assert!(reason.starts_with("streams race"), "{name}: {reason}");
        }
        Ok(())
    });
}

fn an_exception_becomes_an_error() {
    with_two_streams(|| {
        let mut program = branches()?.compile(Target::Gpu)?;
        replace_operator(&mut program, "gpu::record_event", "gpu::wait_event")?;
        let error = analyze_streams(&program).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Other);
        assert!(
            error
                .to_string()
                .contains("waited on before being recorded"),
            "{error}"
        );
        Ok(())
    });
}

fn a_context_that_is_not_shared_fails() -> Result<()> {
    let program = small_product()?;
    let case =
        Case::new("product", &program).compile_options(CompileOptions::new().offload_copy(true));
    let dry = Verifier::new()
        .add_validation_for(Target::Gpu, validate_gpu)
        .verify(&case)?;
    assert!(dry.passed(), "{dry}");

    // A real run stands for a dry run that touches the context.
    let verifier = Verifier::new().add_validation_for(Target::Gpu, |program, inputs| {
        Ok(check_context_kept(program, |program| {
            program.eval(inputs).map(drop)
        })?)
    });
    assert_eq!(
        rejection(&verifier.verify(&case)?),
        "the context is no longer shared: it was changed"
    );
    Ok(())
}

fn a_context_belongs_to_one_program_and_may_outlive_it() -> Result<()> {
    let mut first = small_product()?.compile(Target::Gpu)?;
    let second = small_product()?.compile(Target::Gpu)?;
    // SAFETY: the copy has just been given up.
    let context = unsafe { Context::from_raw(Context::of(&first)?.into_raw()) }?;
    dry_run(&mut first)?;
    assert!(context.is_shared(&first));
    drop(first);
    assert!(!context.is_shared(&second));
    Ok(())
}
