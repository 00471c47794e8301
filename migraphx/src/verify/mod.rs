//! Checks that a program computes on each target what it computes on `ref`.
//!
//! This is the harness of MIGraphX's own test suite, for your models. A [`Verifier`] runs a
//! [`Case`] on `ref` and on every other available target with the same generated inputs, and its
//! [`Report`] gives the error and the worst element of each output.
//!
//! ```no_run
//! use migraphx::Program;
//! use migraphx::verify::{Case, Tolerance, Verifier};
//!
//! let model = Program::parse_onnx("model.onnx")?;
//! let case = Case::new("model", &model).tolerance(Tolerance::rms(1e-4));
//! let report = Verifier::new().verify(&case)?;
//! assert!(report.passed(), "{report}");
//! # Ok::<(), migraphx::Error>(())
//! ```

mod case;
mod compare;
mod device;
mod report;
mod verifier;

pub use case::Case;
pub use compare::{Comparison, Mismatch, Tolerance, WorstElement, compare};
pub use report::{Outcome, Report};
pub use verifier::Verifier;
