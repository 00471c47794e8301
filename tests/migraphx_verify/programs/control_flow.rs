//! `if`, `loop` and `select_module`.

use crate::prelude::*;

pub(super) fn register(suite: &mut Suite) {
    // Upstream takes whichever branch its generated condition picks.
    for cond in [true, false] {
        suite
            .add_program(format!("test_if_literal<{cond}>"), if_literal)
            .given("cond", cond);
        suite
            .add_program(format!("test_if_lp<{cond}>"), if_lp)
            .given("cond", cond);
        suite
            .add_program(format!("test_if_param<{cond}>"), if_param)
            .given("cond", cond);
    }
    suite
        .add_program("test_loop", counted_loop)
        .given("ccond", true);
    suite.add_program("test_select_module_add", select_module_add);
    suite.add_program("test_select_module_reduce", select_module_reduce);
    suite.add_program("test_select_module_conv", select_module_conv);
    suite.add("test_split_single_dyn_dim", split_single_dyn_dim);
}

const RISING: [f32; 5] = [1.0, 2.0, 3.0, 4.0, 5.0];
const FALLING: [f32; 5] = [5.0, 4.0, 3.0, 2.0, 1.0];

fn if_literal(p: &ProgramBuilder) -> Result<()> {
    let mm = p.main_module();
    let cond = mm.parameter("cond", Bool, &[])?;

    let then_mod = p.create_module("If_0_if")?;
    then_mod.add_return(&[then_mod.literal(&[5], &RISING)?])?;
    let else_mod = p.create_module("If_0_else")?;
    else_mod.add_return(&[else_mod.literal(&[5], &FALLING)?])?;

    mm.return_members(mm.add_instruction_with_modules("if", &[cond], &[then_mod, else_mod])?)
}

fn if_lp(p: &ProgramBuilder) -> Result<()> {
    let mm = p.main_module();
    let cond = mm.parameter("cond", Bool, &[])?;
    let x = mm.parameter("x", F32, &[5])?;

    let then_mod = p.create_module("If_0_if")?;
    then_mod.add_return(&[then_mod.literal(&[5], &RISING)?, x])?;
    let else_mod = p.create_module("If_0_else")?;
    let l2 = else_mod.literal(&[5], &FALLING)?;
    else_mod.add_return(&[else_mod.add_instruction("add", &[x, l2])?, l2])?;

    mm.return_members(mm.add_instruction_with_modules("if", &[cond], &[then_mod, else_mod])?)
}

fn if_param(p: &ProgramBuilder) -> Result<()> {
    let mm = p.main_module();
    let cond = mm.parameter("cond", Bool, &[])?;
    let x = mm.parameter("x", F32, &[2, 3])?;
    let y = mm.parameter("y", F32, &[2, 3])?;

    let then_mod = p.create_module("If_0_if")?;
    let data1 = [
        0.384804_f32,
        -1.77948,
        -0.453775,
        0.477438,
        -1.06333,
        -1.12893,
    ];
    let l1 = then_mod.literal(&[2, 3], &data1)?;
    then_mod.add_return(&[then_mod.add_instruction("add", &[x, l1])?])?;
    let else_mod = p.create_module("If_0_else")?;
    let data2 = [
        -0.258047_f32,
        0.360394,
        0.536804,
        -0.577762,
        1.0217,
        1.02442,
    ];
    let l2 = else_mod.literal(&[2, 3], &data2)?;
    else_mod.add_return(&[else_mod.add_instruction("mul", &[y, l2])?])?;

    mm.return_members(mm.add_instruction_with_modules("if", &[cond], &[then_mod, else_mod])?)
}

fn counted_loop(p: &ProgramBuilder) -> Result<()> {
    let mm = p.main_module();
    let count = mm.literal(&[], &[10_i64])?;
    let cond = mm.parameter("ccond", Bool, &[])?;
    let start = mm.literal(&[1], &[5_i64])?;

    let body = p.create_module("loop_module")?;
    let iteration = body.parameter("iter_num", I64, &[])?;
    body.parameter("cond", Bool, &[])?;
    let carried = body.parameter("input", I64, &[1])?;
    let three = body.literal(&[], &[3_i64])?;
    let step = body.add_instruction("add", &[iteration, three])?;
    let value = body.add_instruction("add", &[carried, step])?;
    let is_last = body.convert(body.add_instruction("equal", &[iteration, three])?, Bool)?;
    body.add_return(&[body.add_instruction("not", &[is_last])?, value, value])?;

    let op = op!("loop", max_iterations = 8);
    // SAFETY: the trip count exceeds the room for scan outputs, but the body stops after 4 trips.
    mm.return_members(unsafe { mm.add_instruction_unchecked(op, &[count, cond, start], &[body]) }?)
}

/// The shape of a batch of one to four items.
fn any_batch(item: &[usize]) -> Result<Shape> {
    Shape::dynamic(
        F32,
        [1..=4]
            .into_iter()
            .chain(item.iter().map(|&length| length..=length)),
    )
}

/// Selects among four modules, one for each batch size, that `body` fills.
fn select_module<'p>(
    p: &'p ProgramBuilder,
    input: &[usize],
    outputs: &[&[usize]],
    body: impl Fn(Module<'p>, Instruction<'p>) -> Result<Vec<Instruction<'p>>>,
) -> Result<()> {
    let mut modules = Vec::new();
    for batch in 1..=4 {
        let module = p.create_module(&format!("batch_{batch}"))?;
        let data = module.parameter("data", F32, &[&[batch], input].concat())?;
        module.add_return(&body(module, data)?)?;
        modules.push(module);
    }
    let mm = p.main_module();
    let data = mm.add_parameter("data", &any_batch(input)?)?;
    let outputs = outputs
        .iter()
        .map(|item| any_batch(item))
        .collect::<Result<Vec<_>>>()?;
    let op = op!("select_module", output_dyn_shapes = Shape::tuple(outputs)?);
    mm.return_members(mm.add_instruction_with_modules(op, &[data], &modules)?)
}

fn select_module_add(p: &ProgramBuilder) -> Result<()> {
    let six = p.main_module().literal(&[1], &[6.0_f32])?;
    select_module(p, &[4], &[&[4], &[4]], |module, data| {
        let six = module.add_instruction("multibroadcast", &[six, data])?;
        let once = module.add_instruction("add", &[data, six])?;
        Ok(vec![once, module.add_instruction("add", &[once, six])?])
    })
}

fn select_module_reduce(p: &ProgramBuilder) -> Result<()> {
    select_module(p, &[2, 2], &[&[2]], |module, data| {
        let sum = module.add_instruction(op!("reduce_sum", axes = [1]), &[data])?;
        Ok(vec![
            module.add_instruction(op!("squeeze", axes = [1]), &[sum])?,
        ])
    })
}

fn select_module_conv(p: &ProgramBuilder) -> Result<()> {
    select_module(p, &[3, 4, 4], &[&[2, 4, 4]], |module, data| {
        let weights = module.constant(F32, &[2, 3, 3, 3], 2.0)?;
        Ok(vec![module.add_instruction(
            op!("convolution", padding = [1, 1]),
            &[data, weights],
        )?])
    })
}

fn split_single_dyn_dim(mm: Module<'_>) -> Built<'_> {
    let six = mm.literal(&[1], &[6.0_f32])?;
    let data = mm.add_parameter("data", &any_batch(&[4])?)?;
    let six = mm.add_instruction("multibroadcast", &[six, data])?;
    mm.add_instruction("add", &[data, six])
}
