//! Seeded slices give what ONNX defines, or an error.

use migraphx::{
    Argument, ErrorKind, Instruction, Module, Operation, Program, ProgramBuilder, Result, Target,
};
use testkit::Rng;
use testkit::onnx::{Graph, Tensor, Type};

use crate::support::*;

const LENGTHS: [i64; 2] = [3, 5];
const NAMES: [&str; 4] = ["starts", "ends", "axes", "steps"];

/// The starts, ends, axes and steps.
type Lists = [Vec<i64>; 4];

/// Each element of the data is its own position.
fn data() -> Vec<f32> {
    (0..15u8).map(f32::from).collect()
}

/// The elements that ONNX's `Slice` takes, unless the lists are not valid.
fn definition([starts, ends, axes, steps]: &Lists) -> Option<Vec<f64>> {
    let mut taken = [None, None];
    for index in 0..starts.len() {
        let axis = (-2..2)
            .contains(&axes[index])
            .then(|| axes[index].rem_euclid(2) as usize)?;
        let (length, step) = (LENGTHS[axis], steps[index]);
        let place = |bound: i64| if bound < 0 { bound + length } else { bound };
        let (start, end) = (place(starts[index]), place(ends[index]));
        let places: Vec<i64> = match step {
            1.. => (start.clamp(0, length)..end.clamp(0, length)).collect(),
            _ => (end.clamp(-1, length - 1) + 1..=start.clamp(0, length - 1))
                .rev()
                .collect(),
        };
        let places = places.into_iter().step_by(step.unsigned_abs() as usize);
        if taken[axis].replace(Vec::from_iter(places)).is_some() {
            return None;
        }
    }
    let [rows, columns] =
        [0, 1].map(|axis| taken[axis].take().unwrap_or((0..LENGTHS[axis]).collect()));
    let row = |row: i64| {
        columns
            .iter()
            .map(move |column| (row * LENGTHS[1] + column) as f64)
    };
    Some(rows.into_iter().flat_map(row).collect())
}

fn seeded(rng: &mut Rng, steps: &[i64]) -> Lists {
    let count = rng.range(1..3);
    let starts = [0, 0, 0, 1, 2, 4, 9, -1, -2, -4, -9, i64::MAX, i64::MIN];
    let ends = [0, 1, 2, 3, 4, 9, 9, -1, -2, -9, i64::MAX, i64::MIN];
    let axes = [0, 0, 1, 1, -1, -1, -2, -2, 2];
    [&starts[..], &ends, &axes, steps].map(|pool| (0..count).map(|_| *rng.pick(pool)).collect())
}

/// `given` says which of the starts, ends and axes are inputs.
type Slicer = fn(&Lists, given: [bool; 3]) -> Result<Vec<f64>>;

fn run_with(program: Program, lists: &Lists, given: [bool; 3]) -> Result<Vec<f64>> {
    let inputs: Vec<_> = (0..3)
        .filter(|&list| given[list])
        .map(|list| {
            (
                NAMES[list],
                Argument::from_slice(&[lists[list].len()], &lists[list]).unwrap(),
            )
        })
        .collect();
    let inputs = inputs.iter().map(|(name, list)| (*name, list));
    program.compile(Target::Ref)?.eval(inputs)?[0].to_f64_vec()
}

fn model(lists: &Lists, given: [bool; 3]) -> Graph {
    let start = Graph::new().initializer("x", Tensor::new(&LENGTHS, &data()));
    let add = |graph: Graph, list: usize| match given.get(list) {
        Some(true) => graph.input(NAMES[list], Type::I64, &[lists[list].len() as i64]),
        _ => graph.initializer(NAMES[list], Tensor::list(&lists[list])),
    };
    let graph = (0..4).fold(start, add).output("y");
    graph.op("Slice", &["x", "starts", "ends", "axes", "steps"], "y")
}

fn in_onnx(lists: &Lists, given: [bool; 3]) -> Result<Vec<f64>> {
    run_with(parse(&model(lists, given))?, lists, given)
}

fn in_the_builder(lists: &Lists, given: [bool; 3]) -> Result<Vec<f64>> {
    built(lists, given, |main, slice, inputs| {
        main.add_instruction(slice, inputs)
    })
}

fn built(
    lists: &Lists,
    given: [bool; 3],
    add: for<'b> fn(Module<'b>, Operation, &[Instruction<'b>]) -> Result<Instruction<'b>>,
) -> Result<Vec<f64>> {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let mut inputs = vec![main.add_literal_from(&Argument::from_vec(&[3, 5], data())?)?];
    let mut slice = Operation::new("slice");
    for (list, values) in lists[..3].iter().enumerate() {
        if given[list] {
            let list_shape = Argument::from_slice(&[values.len()], values)?
                .shape()
                .clone();
            inputs.push(main.add_parameter(NAMES[list], &list_shape)?);
        } else {
            slice = slice.attribute(NAMES[list], values.clone());
        }
    }
    main.add_return(&[add(main, slice, &inputs)?])?;
    run_with(builder.build()?, lists, given)
}

/// Only a slice that is not valid, or that takes nothing, may be refused.
fn follows_the_definition(slicer: Slicer, steps: &[i64], may_be_given: bool) {
    let (mut rng, mut taken) = (Rng::new(11), 0);
    for _ in 0..400 {
        let lists = seeded(&mut rng, steps);
        let given = [(); 3].map(|()| may_be_given && rng.below(2) == 0);
        match (slicer(&lists, given), definition(&lists)) {
            (Ok(result), expected) => {
                taken += usize::from(!result.is_empty());
                assert_eq!(Some(result), expected, "{lists:?}, given {given:?}");
            }
            (Err(error), expected) => assert!(
                expected.is_none_or(|values| values.is_empty()),
                "{lists:?}, given {given:?}: {error}"
            ),
        }
    }
    assert!(taken > 50, "only {taken} slices took anything");
}

#[test]
fn constant_bounds_and_steps_follow_the_definition() {
    follows_the_definition(in_onnx, &[1, 2, 3, -1, -1, -2, -7], false);
}

#[test]
fn bounds_and_axes_that_are_inputs_follow_the_definition() {
    follows_the_definition(in_onnx, &[1], true);
}

#[test]
fn the_builders_slices_follow_the_definition() {
    follows_the_definition(in_the_builder, &[1], true);
}

#[test]
fn the_errors_name_the_axes_or_the_bounds() {
    let twice = [vec![1, 1], vec![2, 2], vec![0, 0], vec![1, 1]];
    let backward = [vec![3], vec![1], vec![1], vec![1]];
    for (slicer, kind) in [
        (in_onnx as Slicer, ErrorKind::InvalidModel),
        (in_the_builder, ErrorKind::InvalidProgram),
    ] {
        for (lists, text) in [(&twice, "names an axis twice"), (&backward, "3..1")] {
            assert_error(slicer(lists, [false; 3]), kind, text);
            assert_error(
                slicer(lists, [false, false, true]),
                ErrorKind::InvalidInput,
                text,
            );
        }
        assert_error(
            slicer(&twice, [true, true, false]),
            kind,
            "names an axis twice",
        );
    }
}

#[test]
fn migraphx_alone_misreads_bounds() {
    let before_the_start = [vec![-9], vec![i64::MIN], vec![1], vec![-1]];
    is_repaired(&model(&before_the_start, [false; 3]), &[0., 5., 10.]);
    let (past_the_rank, given) = ([vec![3], vec![4], vec![1], vec![1]], [false, false, true]);
    assert!(parse_bare(&model(&past_the_rank, given)).is_err());
    let bare = built(&past_the_rank, given, |main, slice, inputs| {
        // SAFETY: the axis exists, and the bounds are in order however they are clamped.
        unsafe { main.add_instruction_unchecked(slice, inputs, &[]) }
    });
    assert_eq!(bare.unwrap(), [0.; 0]);
    assert_eq!(in_onnx(&past_the_rank, given).unwrap(), [3., 8., 13.]);
}
