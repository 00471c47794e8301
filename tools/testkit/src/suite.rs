//! A test harness whose cases can report a skip, which Rust's own cannot.

use std::{
    cell::RefCell,
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    process::ExitCode,
};

use libtest_mimic::{Arguments, Completion, Trial};

thread_local!(static CURRENT_CASE: RefCell<Option<String>> = const { RefCell::new(None) });

pub(crate) fn current_case() -> Option<String> {
    CURRENT_CASE.with_borrow(Clone::clone)
}

struct Skipped(String);

/// Ends the running case of a [`suite!`](crate::suite) as skipped. Under `#[test]` it is a failure.
pub fn skip(reason: impl Into<String>) -> ! {
    panic::resume_unwind(Box::new(Skipped(reason.into())))
}

/// What a case may return: nothing, or a `Result`.
pub trait Outcome {
    fn failure(self) -> Option<String>;
}

impl Outcome for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<E: Debug> Outcome for Result<(), E> {
    fn failure(self) -> Option<String> {
        self.err().map(|error| format!("{error:?}"))
    }
}

/// A case that fails by panicking or by returning an error, and may call [`skip`].
pub fn case<R: Outcome>(
    name: impl Into<String>,
    body: impl FnOnce() -> R + Send + 'static,
) -> Trial {
    let name = name.into();
    Trial::ignorable_test(name.clone(), move || {
        CURRENT_CASE.set(Some(name));
        match panic::catch_unwind(AssertUnwindSafe(body)).map(Outcome::failure) {
            Ok(None) => Ok(Completion::Completed),
            Ok(Some(error)) => Err(error.into()),
            Err(payload) => match payload.downcast::<Skipped>() {
                Ok(skipped) => Ok(Completion::ignored_with(skipped.0)),
                Err(payload) => panic::resume_unwind(payload),
            },
        }
    })
}

/// Runs `cases` with the filters and flags of the command line.
pub fn run_cases(cases: Vec<Trial>) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), cases).exit_code()
}

/// A `Vec<Trial>` of the listed functions, named as written or below a prefix:
/// `cases![a, b]` or `cases!["stream" => a, b]`.
#[macro_export]
macro_rules! cases {
    ($prefix:literal => $($case:path),* $(,)?) => {
        vec![$($crate::case(concat!($prefix, "::", stringify!($case)), $case)),*]
    };
    ($($case:path),* $(,)?) => {
        vec![$($crate::case(stringify!($case), $case)),*]
    };
}

/// Defines `main` for a test target with `harness = false` that runs the listed functions.
#[macro_export]
macro_rules! suite {
    ($($case:path),* $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::run_cases($crate::cases![$($case),*])
        }
    };
}
