//! What the crate does to the process as a whole. Each case runs in one of its own.

use migraphx::ErrorKind::{Load, TargetUnavailable};
use migraphx::{Argument, ProgramBuilder, Target, sys};
use testkit::{Trial, isolated, isolated_output, softgpu};

use crate::defects::{alone, compile_bare};
use crate::eval::check_lookup;
use crate::support::{Outcome, floats, lookup, refused, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["process" =>
        ten_thousand_programs_leave_memory_as_it_was,
        with_no_gpu_only_the_gpu_target_fails,
        with_no_rocm_plain_values_work_and_the_rest_says_why,
        only_our_own_calls_text_is_taken,
        the_filters_can_be_switched_off,
        ref_never_starts_hip,
        a_failed_call_leaves_no_hip_error,
    ]
}

/// What `malloc` has handed out and not got back, to Rust and C++ alike.
fn heap_in_use() -> usize {
    // SAFETY: the function has no input.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

fn ten_thousand_programs_leave_memory_as_it_was() {
    let growth = |cycles: usize, leak: bool| {
        let before = heap_in_use();
        for _ in 0..cycles {
            let mut program = lookup().unwrap().compile(Target::Ref).unwrap();
            let results = program.eval([("ids", &vector(&[2, 0]))]).unwrap();
            assert_eq!(results, [vector(&[30_f32, 10.])]);
            if leak {
                std::mem::forget(results);
            }
        }
        heap_in_use().saturating_sub(before)
    };
    isolated(&[], || {
        // The smallest block is 32 bytes, so even one leak in ten cycles would exceed this.
        const LIMIT: usize = 30_000;
        growth(100, false);
        let grown = growth(10_000, false);
        assert!(grown < LIMIT, "the heap grew by {grown} bytes");
        assert!(growth(200, true) > LIMIT, "the measure misses a leak");
    });
}

fn with_no_gpu_only_the_gpu_target_fails() {
    isolated(
        &[(softgpu::DEVICES, "0"), ("HIP_VISIBLE_DEVICES", "-1")],
        || {
            assert!(!Target::Gpu.is_available());
            refused(
                lookup().unwrap().compile(Target::Gpu),
                TargetUnavailable,
                "cannot use the target `gpu`",
            );
            check_lookup(&mut lookup().unwrap().compile(Target::Ref).unwrap()).unwrap();
        },
    );
}

fn with_no_rocm_plain_values_work_and_the_rest_says_why() {
    if cfg!(feature = "link") {
        testkit::skip("the libraries are linked");
    }
    isolated(&[("ROCM_PATH", "/no/rocm/here")], || {
        assert_eq!(Argument::zeros(&floats(&[2])).unwrap(), vector(&[0_f32; 2]));
        refused(ProgramBuilder::new(), Load, "/no/rocm/here");
    });
}

fn only_our_own_calls_text_is_taken() -> Outcome {
    let output = isolated_output(&[], || {
        single("through_the_crate", &[]).unwrap_err();
        assert!(lookup().unwrap().to_string().contains("= gather[axis=0]"));
        let other = single("relu", &[("x", floats(&[1]))]).unwrap();
        // SAFETY: the name ends in NUL and no operator has it, so nothing is created. The program
        // is live.
        unsafe {
            sys::migraphx_operation_create(
                &mut std::ptr::null_mut(),
                c"past_the_crate".as_ptr(),
                std::ptr::null(),
            )
            .unwrap();
            sys::migraphx_program_print(other.as_raw()).unwrap();
        }
    });
    let (stdout, stderr) = (
        String::from_utf8(output.stdout)?,
        String::from_utf8(output.stderr)?,
    );
    assert!(
        stderr.contains("Operator not found: past_the_crate")
            && !stderr.contains("through_the_crate"),
        "{stderr}"
    );
    assert!(
        stdout.contains("= relu(x)") && !stdout.contains("gather"),
        "{stdout}"
    );
    Ok(())
}

fn the_filters_can_be_switched_off() -> Outcome {
    let output = isolated_output(&[], || {
        for (on, name) in [
            (false, "never_on"),
            (true, "while_on"),
            (false, "off_again"),
        ] {
            migraphx::capture_output(on);
            let error = single(name, &[]).unwrap_err().to_string();
            assert_eq!(error.contains("Operator not found"), on, "{error}");
            assert_eq!(lookup().unwrap().to_string().contains("gather"), on);
        }
    });
    let stderr = String::from_utf8(output.stderr)?;
    let passed = ["never_on", "while_on", "off_again"]
        .map(|name| stderr.contains(&format!("not found: {name}")));
    assert!(
        output.status.success() && passed == [true, false, true],
        "{stderr}"
    );
    Ok(())
}

fn ref_never_starts_hip() -> Outcome {
    // At this level HIP logs every call.
    let output = isolated_output(&[("AMD_LOG_LEVEL", "3")], || {
        check_lookup(&mut lookup().unwrap().compile(Target::Ref).unwrap()).unwrap();
        single("missing", &[]).unwrap_err();
        eprint!("<gpu>");
        Target::Gpu.load().unwrap();
    });
    let stderr = String::from_utf8(output.stderr)?;
    let (on_ref, on_gpu) = stderr.split_once("<gpu>").expect(&stderr);
    assert!(
        !on_ref.contains("hip") && on_gpu.contains("hipGetDevice"),
        "{stderr}"
    );
    Ok(())
}

fn a_failed_call_leaves_no_hip_error() {
    use migraphx::hip::sys::{hipError_t, hipPeekAtLastError};
    alone(|| {
        // MIGraphX has HIP pin no bytes, which fails.
        let mut program = compile_bare(single("identity", &[("x", floats(&[0]))])?, Target::Gpu);
        let error = program.eval([("x", &vector::<f32>(&[]))]).unwrap_err();
        assert!(error.to_string().contains("Gpu register failed"), "{error}");
        // SAFETY: the function has no input.
        assert_eq!(unsafe { hipPeekAtLastError() }?, hipError_t::hipSuccess);
        Ok(())
    });
}
