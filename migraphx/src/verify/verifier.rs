//! Runs a case on every target.

use std::fmt;
use std::iter::repeat;

use hip::Stream;

use super::case::Case;
use super::compare::{Comparison, compare};
use super::device;
use super::report::{Outcome, Report};
use crate::error::{BoxError, ErrorKind, Result, bail, ensure};
use crate::ffi::target::Target;
use crate::run::CompiledProgram;
use crate::value::{Argument, Inputs};

type Validation = dyn Fn(&mut CompiledProgram, &Inputs<'_>) -> Result<(), BoxError> + Send + Sync;

/// Verifies [cases](Case), with the validations and the disabled cases of each target. Threads may
/// share one.
///
/// ```
/// use migraphx::Target;
/// use migraphx::verify::Verifier;
///
/// let verifier = Verifier::new()
///     .disable_test_for(Target::Cpu, ["decoder"])
///     .add_validation_for(Target::Gpu, |program, _inputs| {
///         match program.to_string().contains("hip::copy_from_gpu") {
///             true => Err("a part of the model runs on the host".into()),
///             false => Ok(()),
///         }
///     });
/// ```
#[derive(Default)]
#[must_use]
#[doc(alias = "run_verify")]
pub struct Verifier {
    validations: Vec<(Target, Box<Validation>)>,
    disabled: Vec<(Target, String)>,
}

impl Verifier {
    /// A verifier with no validations and nothing disabled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a check of each program that is compiled for `target`, made before it runs. The check
    /// also gets the inputs, in host memory. Checks run in the order in which they were added.
    pub fn add_validation_for(
        mut self,
        target: Target,
        validation: impl Fn(&mut CompiledProgram, &Inputs<'_>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.validations.push((target, Box::new(validation)));
        self
    }

    /// Leaves out the cases with these names on `target`. To leave them out on `ref` is to leave
    /// them out everywhere.
    pub fn disable_test_for(
        mut self,
        target: Target,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.disabled
            .extend(names.into_iter().map(|name| (target, name.into())));
        self
    }

    /// Runs the case on `ref` and on each other target that is available, and compares the outputs.
    ///
    /// # Errors
    ///
    /// If there is no reference: the inputs do not fit, or the program fails or is rejected on
    /// `ref`. Whatever happens on another target is in the report.
    pub fn verify(&self, case: &Case<'_>) -> Result<Report> {
        let (name, mut outcomes) = (case.name.clone(), Vec::new());
        let targets = Target::ALL.iter().filter(|&&target| target != Target::Ref);
        if self.is_disabled(Target::Ref, case) {
            outcomes.extend(targets.map(|&target| (target, Outcome::Disabled)));
            return Ok(Report { name, outcomes });
        }
        let inputs = case.inputs()?;
        let expected = self.reference(case, &inputs);
        let expected = expected.map_err(|error| error.context(format_args!("{name} on `ref`")))?;
        for &target in targets {
            outcomes.push(match self.run(target, case, &inputs, &expected) {
                Ok(outcome) => (target, outcome),
                Err(error) if error.kind() == ErrorKind::TargetUnavailable => {
                    (target, Outcome::Unavailable)
                }
                Err(error) => (target, Outcome::Failed(error)),
            });
        }
        Ok(Report { name, outcomes })
    }

    fn is_disabled(&self, target: Target, case: &Case<'_>) -> bool {
        self.disabled
            .iter()
            .any(|(other, name)| *other == target && *name == case.name)
    }

    fn validate(&self, program: &mut CompiledProgram, inputs: &Inputs<'_>) -> Result<(), BoxError> {
        let target = program.target();
        let mut validations = self
            .validations
            .iter()
            .filter(|(other, _)| *other == target);
        validations.try_for_each(|(_, validation)| validation(program, inputs))
    }

    fn reference(&self, case: &Case<'_>, inputs: &Inputs<'_>) -> Result<Vec<Argument<'static>>> {
        let mut program = compile(case, Target::Ref)?;
        if let Err(reason) = self.validate(&mut program, inputs) {
            bail!(Other, "rejected by a validation: {reason}");
        }
        program.eval(inputs)
    }

    fn run(
        &self,
        target: Target,
        case: &Case<'_>,
        inputs: &Inputs<'_>,
        expected: &[Argument<'_>],
    ) -> Result<Outcome> {
        if self.is_disabled(target, case) {
            return Ok(Outcome::Disabled);
        }
        let mut program = compile(case, target)?;
        if let Err(reason) = self.validate(&mut program, inputs) {
            return Ok(Outcome::Rejected(reason));
        }
        // The second run is the one compared, since it also meets what the first left behind.
        let results = match program.device() {
            Some(device) if program.takes_device_memory() => {
                device::run_twice(&mut program, &Stream::new(device)?, inputs)?
            }
            _ => {
                program.eval(inputs)?;
                program.eval(inputs)?.into_iter().zip(repeat(0)).collect()
            }
        };
        let (due, got) = (expected.len(), results.len());
        ensure!(
            due == got,
            Other,
            "the program has {got} outputs, but {due} on `ref`"
        );

        let mut comparisons = Vec::new();
        for (expected, (actual, unwritten)) in expected.iter().zip(results) {
            comparisons.push(compare(expected, &actual, case.tolerance)?.with_unwritten(unwritten));
        }
        Ok(match comparisons.iter().all(Comparison::passed) {
            true => Outcome::Agreed(comparisons),
            false => Outcome::Differed(comparisons),
        })
    }
}

fn compile(case: &Case<'_>, target: Target) -> Result<CompiledProgram> {
    let compiled = case
        .program
        .try_clone()?
        .compile_with(target, &case.options)?;
    let (before, after) = (case.program.output_shapes(), compiled.output_shapes());
    let is_kept = before.len() == after.len()
        && before.iter().zip(after).all(|(before, after)| {
            before.is_dynamic() || after.is_dynamic() || before.lengths() == after.lengths()
        });
    ensure!(
        is_kept,
        Other,
        "compiling changed the outputs from {before:?} to {after:?}"
    );
    Ok(compiled)
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let validated: Vec<_> = self.validations.iter().map(|(target, _)| target).collect();
        f.debug_struct("Verifier")
            .field("validations", &validated)
            .field("disabled", &self.disabled)
            .finish()
    }
}
