//! Faults that the harness must catch, each beside the healthy case that it must accept.

use rocm::migraphx::verify::{Case, Comparison, Mismatch, Outcome, Report, Tolerance, Verifier};
use rocm::migraphx::{Argument, CompileOptions, ErrorKind, OnnxOptions, Program, Target};

use crate::prelude::*;
use crate::suite::build;

pub(crate) fn cases() -> Vec<testkit::Trial> {
    let mut cases = testkit::cases!["harness" =>
        an_onnx_model_gets_indices_in_range,
        a_wrong_result_fails,
        an_output_that_was_never_written_fails,
        a_case_that_ran_nowhere_does_not_pass,
        an_input_that_does_not_fit_is_an_error,
    ];
    #[cfg(feature = "internals")]
    cases.extend(crate::validate_gpu::cases());
    #[cfg(not(feature = "internals"))]
    cases.push(testkit::case("harness::validate_gpu", || -> () {
        testkit::skip("no program gets validate_gpu without `--features internals`")
    }));
    cases
}

/// A program that needs no kernel compiled.
pub(crate) fn small_product() -> Result<Program> {
    build(|p| {
        let mm = p.main_module();
        let (a, b) = (
            mm.parameter("a", F32, &[2, 3])?,
            mm.parameter("b", F32, &[3, 2])?,
        );
        mm.add_return(&[mm.add_instruction("dot", &[a, b])?])
    })
}

fn differences(report: &Report) -> &[Comparison] {
    match report.outcome(Target::Gpu) {
        Some(Outcome::Differed(comparisons)) if !report.passed() => comparisons,
        _ => panic!("the harness missed the fault: {report}"),
    }
}

fn an_onnx_model_gets_indices_in_range() -> Result<()> {
    use testkit::onnx::{Graph, Tensor, Type};

    let model = Graph::new()
        .input("tokens", Type::I64, &[1, 8])
        .initializer(
            "table",
            Tensor::new(&[3, 2], &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0]),
        )
        .op("Gather", &["table", "tokens"], "embeddings")
        .output("embeddings")
        .model();
    let program = Program::parse_onnx_buffer(&model, &OnnxOptions::new())?;
    let report = Verifier::new().verify(&Case::new("embedding", &program).seed(7))?;
    assert!(report.passed(), "{report}");
    Ok(())
}

/// Multiplies by the identity matrix, but for the one weight given.
fn nearly_identity(weight: f32) -> Result<Program> {
    build(|p| {
        let mm = p.main_module();
        let weights = mm.literal(&[2, 2], &[1.0, 0.0, 0.0, weight])?;
        mm.add_return(&[mm.add_instruction("dot", &[mm.parameter("x", F32, &[2, 2])?, weights])?])
    })
}

fn a_wrong_result_fails() -> Result<()> {
    let program = nearly_identity(1.0)?;
    // In column-major order, which the parameter is not.
    let x = Argument::with_shape(
        &Shape::with_strides(F32, &[2, 2], &[1, 2])?,
        &[1.0_f32, 3.0, 4.0, 2.0],
    )?;
    for offload_copy in [false, true] {
        let options = CompileOptions::new().offload_copy(offload_copy);
        let case = Case::new("identity", &program)
            .input("x", x.clone())
            .compile_options(options.clone());
        let healthy = Verifier::new().verify(&case)?;
        assert!(healthy.passed(), "{healthy}");

        // The validation stands for a compiler that gets one weight wrong by a thousandth.
        let verifier = Verifier::new().add_validation_for(Target::Gpu, move |program, _| {
            *program = nearly_identity(1.0 + 1.0 / 1024.0)?.compile_with(Target::Gpu, &options)?;
            Ok(())
        });
        let report = verifier.verify(&case)?;
        let comparison = &differences(&report)[0];
        assert_eq!(comparison.mismatch(), Some(Mismatch::Values));
        let worst = comparison.worst().unwrap();
        assert_eq!(worst.index, [0, 1]);
        assert_eq!((worst.expected, worst.actual), (4.0, 4.0 + 4.0 / 1024.0));

        let lenient = verifier.verify(&case.tolerance(Tolerance::rms(1e-3)))?;
        assert!(lenient.passed(), "{lenient}");
    }
    Ok(())
}

/// `ref` returns an allocation as zeros, and `gpu` returns the caller's buffer untouched. On fresh
/// device memory the two would agree, and for the narrow types on nearly any memory.
fn an_output_that_was_never_written_fails() -> Result<()> {
    for t in [F32, BF16, F8E4M3Fn, Bool] {
        let program = build(|p| {
            let mm = p.main_module();
            let (a, b) = (
                mm.parameter("a", F32, &[2, 3])?,
                mm.parameter("b", F32, &[3, 2])?,
            );
            // With no input, the compiler would fold the allocation into a constant.
            let lens = mm.parameter("lens", I64, &[1])?;
            let allocation =
                mm.add_instruction(op!("allocate", shape = Shape::new(t, &[5])?), &[lens])?;
            mm.add_return(&[mm.add_instruction("dot", &[a, b])?, allocation])
        })?;
        let case =
            Case::new("unwritten", &program).input("lens", Argument::from_slice(&[1], &[5_i64])?);
        let report = Verifier::new().verify(&case)?;
        let mismatches: Vec<_> = differences(&report)
            .iter()
            .map(Comparison::mismatch)
            .collect();
        assert_eq!(mismatches, [None, Some(Mismatch::Unwritten)], "{report}");
        assert!(
            report
                .to_string()
                .contains("5 of 5 elements were never written"),
            "{report}"
        );
    }
    Ok(())
}

fn a_case_that_ran_nowhere_does_not_pass() -> Result<()> {
    let program = small_product()?;
    let verifier = Verifier::new()
        .disable_test_for(Target::Cpu, ["left_out", "kept"])
        .disable_test_for(Target::Gpu, ["left_out"])
        .disable_test_for(Target::Ref, ["no_reference"]);
    assert!(verifier.verify(&Case::new("kept", &program))?.passed());
    for name in ["left_out", "no_reference"] {
        let report = verifier.verify(&Case::new(name, &program))?;
        assert_eq!(
            report.to_string(),
            format!("{name}: not verified\n  cpu: disabled\n  gpu: disabled")
        );
    }
    Ok(())
}

fn an_input_that_does_not_fit_is_an_error() -> Result<()> {
    let program = small_product()?;
    for name in ["a", "misspelt"] {
        let case = Case::new("product", &program).input(name, Argument::scalar(1.0_f32));
        let error = Verifier::new().verify(&case).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
    }
    Ok(())
}
