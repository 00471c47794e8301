//! MIGraphX's test/verify/main.cpp: each program must give on every target what it gives on `ref`.
//!
//! With no arguments a spread of the programs runs. `--all` runs every one, and a name filter
//! selects among all of them.

mod controls;
mod prelude;
mod programs;
mod saving;
mod suite;
#[cfg(feature = "internals")]
mod validate_gpu;

use std::process::ExitCode;
use std::sync::LazyLock;

use libtest_mimic::Arguments;
use rocm::migraphx::verify::{Outcome, Verifier};
use rocm::migraphx::{BoxError, Target};
use suite::Entry;

const DISABLED_ON_CPU: [&str; 6] = [
    "test_if_lp",
    "test_if_param",
    "test_if_literal",
    "test_select_module_add",
    "test_select_module_reduce",
    "test_select_module_conv",
];
const DISABLED_ON_GPU: [&str; 1] = ["test_conv_bn_add"];

/// The default run: every section, with kernels from hiprtc, rocBLAS, MIOpen and MIGraphX itself.
const SPREAD: [&str; 32] = [
    "test_concat_axis_1",
    "test_concat_relu",
    "test_if_literal<true>",
    "test_if_lp<true>",
    "test_if_param<false>",
    "test_loop",
    "test_select_module_add",
    "test_conv_relu<f32>",
    "test_conv_bn_add",
    "test_gather_neg_indices",
    "test_scatternd_add",
    "test_topk_1",
    "test_gemm_ex<f32>",
    "test_gemm_transposeab<f32>",
    "test_gemm_2args_bmv<f32>",
    "test_quant_dot_3args_1<i8,i32>",
    "test_layernorm",
    "test_layernorm_fp16",
    "test_contiguous<f32>",
    "test_trans_ret",
    "test_add<bf16>",
    "test_add<f8e4m3fn>",
    "test_add_gelu",
    "test_greater",
    "test_where2",
    "test_avg_pooling_include_pad",
    "test_max_pooling_ceil_3d<f32>",
    "test_arg_ops<argmax,f32,2,true,0>",
    "test_block_reduce_small<67,f16>",
    "test_reduce_op_small<reduce_sum,2,i32>",
    "test_softmax3",
    "test_logsoftmax1",
];

static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| {
    let verifier = Verifier::new()
        .add_validation_for(Target::Cpu, saving::check_compiled)
        .add_validation_for(Target::Gpu, saving::check_compiled);
    #[cfg(feature = "internals")]
    let verifier =
        verifier.add_validation_for(Target::Gpu, rocm::migraphx::internals::validate_gpu);
    verifier
        .disable_test_for(Target::Cpu, DISABLED_ON_CPU)
        .disable_test_for(Target::Gpu, DISABLED_ON_GPU)
});

fn main() -> ExitCode {
    let (all, rest): (Vec<_>, Vec<_>) =
        std::env::args_os().partition(|argument| argument == "--all");
    let arguments = Arguments::from_iter(rest);
    let runs_all = !all.is_empty() || arguments.filter.is_some();

    let mut cases = testkit::cases!["suite" => the_lists_name_programs, every_program_builds, the_cpu_target_takes_part];
    cases.extend(controls::cases());
    for entry in programs::all().entries {
        if runs_all || SPREAD.contains(&entry.name.as_str()) {
            cases.push(testkit::case(
                format!("{}::{}", entry.section, entry.name),
                move || verify(&entry, arguments.nocapture),
            ));
        }
    }
    libtest_mimic::run(&arguments, cases).exit_code()
}

fn verify(entry: &Entry, prints_report: bool) -> Result<(), BoxError> {
    Target::Gpu.load()?;
    let report = entry.verify(&VERIFIER)?;
    if prints_report {
        println!("{report}");
    }
    if report
        .outcomes()
        .all(|(_, outcome)| matches!(outcome, Outcome::Disabled | Outcome::Unavailable))
    {
        assert!(DISABLED_ON_GPU.contains(&entry.base_name()), "{report}");
        testkit::skip("disabled on gpu upstream; it ran on ref alone");
    }
    assert!(report.passed(), "{report}");
    Ok(())
}

fn the_lists_name_programs() {
    let entries = programs::all().entries;
    for name in SPREAD {
        assert_eq!(
            entries.iter().filter(|entry| entry.name == name).count(),
            1,
            "{name}"
        );
    }
    let manual = include_str!("../../docs/guide/verify.md");
    for entry in &entries {
        let row = manual
            .lines()
            .find(|row| row.starts_with(&format!("| `{}` |", entry.section)));
        let name = entry.base_name().trim_start_matches("test_");
        assert!(
            row.unwrap().split([' ', ',']).any(|word| word == name),
            "docs/guide/verify.md lacks {name}"
        );
    }
    for name in DISABLED_ON_CPU.iter().chain(&DISABLED_ON_GPU) {
        assert!(
            entries.iter().any(|entry| entry.base_name() == *name),
            "{name}"
        );
    }
}

/// The builder's checks refuse none of AMD's programs, in the spread or not.
fn every_program_builds() {
    for entry in programs::all().entries {
        suite::build(&entry.build).unwrap_or_else(|error| panic!("{}: {error}", entry.name));
    }
}

/// Reports once what would otherwise be a skip for every program.
fn the_cpu_target_takes_part() {
    if !Target::Cpu.is_available() {
        testkit::skip("this MIGraphX has no cpu target");
    }
    let entries = programs::all().entries;
    let add = entries
        .iter()
        .find(|entry| entry.name == "test_add<f32>")
        .unwrap();
    let report = add.verify(&VERIFIER).unwrap();
    assert!(
        matches!(report.outcome(Target::Cpu), Some(Outcome::Agreed(_))),
        "{report}"
    );
}
