//! Cancelling a run, and timing its operators.

use std::time::Duration;

use migraphx::ErrorKind::Cancelled;
use migraphx::{
    Argument, BoxError, Cancellation, CustomOperation, Shape, Target, register_operation,
};
use testkit::Trial;

use crate::eval::check_lookup;
use crate::files::two_value_loop;
use crate::support::{Outcome, build, floats, lookup, on_device, refused, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["watch" =>
        a_run_stops_at_the_next_operator_and_can_start_again,
        checks_loops_and_device_memory_work_as_before,
    ]
}

const PAUSE: Duration = Duration::from_millis(20);

/// Pauses, and gives its input. It cancels if that starts with 0, and must not be reached then.
struct Slow(Cancellation);

impl CustomOperation for Slow {
    fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, BoxError> {
        Ok(inputs[0].clone())
    }

    fn compute(&self, inputs: &[Argument], output: &mut Argument) -> Result<(), BoxError> {
        let values = inputs[0].to_vec::<f32>()?;
        if values[0] == 0. {
            assert!(!self.0.is_cancelled());
            self.0.cancel();
        }
        std::thread::sleep(PAUSE);
        output.as_mut_slice()?.copy_from_slice(&values);
        Ok(())
    }
}

fn a_run_stops_at_the_next_operator_and_can_start_again() -> Outcome {
    for target in [Target::Ref, Target::Gpu] {
        let (cancellation, name) = (Cancellation::new(), &format!("slow_on_{target}")[..]);
        register_operation(name, Slow(cancellation.clone()))?;
        let program = build(&[("x", floats(&[2]))], |main, x| {
            let once = main.add_instruction(name, x)?;
            Ok(vec![main.add_instruction(
                "neg",
                &[main.add_instruction(name, &[once])?],
            )?])
        })?;
        let mut program = program.compile(target)?.into_watched()?;
        let mut run = |cancellation, first: f32| {
            program.run(cancellation, |program| {
                program.eval([("x", &vector(&[first, 2.]))])
            })
        };
        refused(run(&cancellation, 0.), Cancelled, "the run was cancelled");
        let fresh = Cancellation::new();
        assert_eq!(run(&fresh, 1.)?, [vector(&[-1_f32, -2.])]);

        let times = program.times();
        let time = |part| {
            times
                .iter()
                .find(|(name, _)| name.contains(part))
                .expect(part)
                .1
        };
        assert!(
            time(name) >= 2 * PAUSE && !time("neg").is_zero(),
            "{times:?}"
        );
        assert!(times.is_sorted_by(|a, b| a.1 >= b.1), "{times:?}");
    }
    Ok(())
}

fn checks_loops_and_device_memory_work_as_before() -> Outcome {
    let never = Cancellation::new();
    let mut program = lookup()?.compile(Target::Ref)?.into_watched()?;
    assert_eq!(program.program().parameters(), lookup()?.parameters());
    program.run(&never, |program| Ok(check_lookup(program)))??;

    for target in [Target::Ref, Target::Gpu] {
        let mut program = two_value_loop()?.compile(target)?.into_watched()?;
        let (a, b) = (vector(&[100_f32]), vector(&[1_f32]));
        let results = program.run(&never, |program| program.eval([("a", &a), ("b", &b)]))?;
        assert_eq!(results, [vector(&[107_f32]), vector(&[8_f32])]);
    }

    let program = on_device(lookup()?)?;
    let stream = migraphx::hip::Stream::new(program.device().unwrap())?;
    let ids = migraphx::DeviceArgument::upload(&stream, &vector(&[2, 0]))?;
    let results = program
        .into_watched()?
        .run(&never, |program| program.enqueue(&stream, [("ids", &ids)]))?;
    assert_eq!(results[0].download(&stream)?, vector(&[30_f32, 10.]));
    Ok(())
}
