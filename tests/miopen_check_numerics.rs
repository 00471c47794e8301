//! A port of MIOpen's test/check_numerics_test.cpp.
//!
//! Each scenario runs against our kernel (`ours::`) and against MIOpen's (`miopen::`, which needs
//! the `internals` feature). Upstream tries four modes; these try every one that returns.

use std::{env, process::ExitCode};

use rocm::hip::{Device, Stream};
use rocm::miopen::{
    Element, ErrorKind, NumericsMode, NumericsOptions, Result, Role, Tensor, bf16, check_numerics,
    f16,
};
use testkit::{Trial, case};

const SIZE: usize = 42;

/// Upstream's scenarios: the value of every element, and whether that is abnormal.
const SCENARIOS: [(&str, f32, bool); 4] = [
    ("numeric_0", 0.0, false),
    ("numeric_1", 1.0, false),
    ("numeric_nan", f32::NAN, true),
    ("numeric_inf", f32::INFINITY, true),
];

/// What upstream's `CHECK` and `throws` can tell apart.
#[derive(Debug, PartialEq)]
enum Outcome {
    Returned(bool),
    Threw,
}

impl Outcome {
    /// Only the error that `THROW` asks for counts as a throw, and it must name the role.
    fn of(result: Result<bool>, role: Role) -> Result<Self> {
        match result {
            Err(error) if error.kind() == ErrorKind::Numerics => {
                assert!(
                    error.to_string().to_lowercase().contains(&role.to_string()),
                    "{error}"
                );
                Ok(Self::Threw)
            }
            other => other.map(Self::Returned),
        }
    }
}

type Check<T> = fn(&Stream, &Tensor<T>, NumericsMode, Role) -> Result<Outcome>;

fn ours<T: Element>(
    stream: &Stream,
    tensor: &Tensor<T>,
    mode: NumericsMode,
    role: Role,
) -> Result<Outcome> {
    let report = check_numerics(stream, tensor, NumericsOptions::new().mode(mode).role(role));
    Outcome::of(report.map(|report| report.is_abnormal()), role)
}

/// MIOpen's answer, which must also be ours.
#[cfg(feature = "internals")]
fn miopen<T: Element>(
    stream: &Stream,
    tensor: &Tensor<T>,
    mode: NumericsMode,
    role: Role,
) -> Result<Outcome> {
    use std::sync::Mutex;

    use rocm::miopen::{Handle, internals};

    // One handle, so that MIOpen compiles its kernel once.
    static HANDLE: Mutex<Option<Handle>> = Mutex::new(None);

    rocm::miopen::version()?;
    if !internals::has_check_numerics() {
        testkit::skip("this MIOpen does not export checkNumericsImpl");
    }
    let result = {
        let mut shared = HANDLE.lock().unwrap();
        let handle = shared.take().map_or_else(|| Handle::new(stream), Ok)?;
        internals::check_numerics(shared.insert(handle), tensor, mode, role)
    };
    let outcome = Outcome::of(result, role)?;
    assert_eq!(
        outcome,
        ours(stream, tensor, mode, role)?,
        "the two disagree in {mode:?}"
    );
    Ok(outcome)
}

#[cfg(not(feature = "internals"))]
fn miopen<T: Element>(_: &Stream, _: &Tensor<T>, _: NumericsMode, _: Role) -> Result<Outcome> {
    testkit::skip("needs the `internals` feature")
}

fn run<T: Element>(check: Check<T>, value: T, abnormal: bool) -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let tensor = Tensor::from_slice(&stream, &[SIZE], &[value; SIZE])?;
    for mode in (0..=NumericsMode::all().bits()).map(NumericsMode::from_bits_truncate) {
        let throws = abnormal && mode.contains(NumericsMode::THROW);
        if abnormal && !throws && mode.contains(NumericsMode::ABORT) {
            continue;
        }
        let expected = if throws {
            Outcome::Threw
        } else {
            Outcome::Returned(abnormal)
        };
        for role in [Role::Input, Role::Output] {
            assert_eq!(
                check(&stream, &tensor, mode, role)?,
                expected,
                "{mode:?} as {role}"
            );
        }
    }
    Ok(())
}

fn cases_for<T: Element>(convert: fn(f32) -> T) -> Vec<Trial> {
    let checks: [(&str, Check<T>); 2] = [("ours", ours), ("miopen", miopen)];
    let cases = checks.into_iter().flat_map(|(kernel, check)| {
        SCENARIOS.map(|(scenario, value, abnormal)| {
            case(
                format!("{kernel}::{}::{scenario}", T::DATA_TYPE),
                move || run(check, convert(value), abnormal),
            )
        })
    });
    cases.collect()
}

fn main() -> ExitCode {
    // At its default level MIOpen prints hundreds of warnings about the NaNs that we give it.
    if env::var_os("MIOPEN_LOG_LEVEL").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var("MIOPEN_LOG_LEVEL", "3") };
    }
    let cases = [
        cases_for(|value| value),
        cases_for(f16::from_f32),
        cases_for(bf16::from_f32),
    ];
    testkit::run_cases(cases.into_iter().flatten().collect())
}
