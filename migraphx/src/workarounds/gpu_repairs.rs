//! Rewrites a program so that it avoids two faults of the `gpu` target.
//!
//! - `if` binds its inputs to its branches' parameters in the order of their names. The target adds
//!   parameters for the results, which upsets that order and silently gives wrong values. So each
//!   parameter is replaced by the value that is passed for it.
//! - If a sub-module returns a value that belongs to an enclosing module, compiling never ends: the
//!   check for dangling references counts its way to an instruction of another list. So the
//!   sub-module returns a copy.
//!
//! The C API cannot change an instruction, so this works on the saved form.

use std::collections::{BTreeSet, HashMap};

use rmpv::Value;

use crate::custom;
use crate::error::{Result, ensure};
use crate::ffi::mxr::{self, Node};
use crate::program::Program;
use crate::value::{DataType, Shape};

/// One instruction of the saved form.
struct Instruction<'a> {
    saved: Node<'a>,
    operator: &'a str,
    output: &'a str,
    inputs: Vec<&'a str>,
    modules: Vec<&'a str>,
}

type Modules<'a> = HashMap<&'a str, Vec<Instruction<'a>>>;

/// What to do to one sub-module.
#[derive(Default)]
struct Repair<'a> {
    /// The value that takes each parameter's place.
    passed: HashMap<&'a str, &'a str>,
    /// Whether every result is copied, as simplifying may reduce any to a value from outside.
    copies_all: bool,
}

pub(crate) fn repair(mut program: Program) -> Result<Program> {
    // The memory planner adds a parameter of this name, and asserts that it is new.
    ensure!(
        program.parameter_shape("scratch").is_none(),
        NotSupported,
        "the `gpu` target cannot take an input called `scratch`; rename it"
    );
    if !program.may_use(&["if", "loop", "select_module"]) {
        return Ok(program);
    }
    program.note_loop_order()?;
    let bytes = program.to_bytes()?;
    let metadata = program.metadata;
    drop(program.handle);
    let (saved, _) = mxr::decode(&bytes)?;
    let repaired = rewrite(Node(&saved))?;

    Program::new(mxr::from_bytes(&mxr::encode(&repaired))?, metadata)
}

fn rewrite(program: Node<'_>) -> Result<Value> {
    let modules = read_modules(program)?;
    let shapes: HashMap<_, _> = modules
        .values()
        .flatten()
        .map(|each| (each.output, each.saved))
        .collect();
    let mut repairs = plan(&modules)?;
    let mut rewritten = Vec::new();
    for (name, _) in program.field("modules")?.entries() {
        let name = name.text()?;
        let (repair, mut nodes) = (repairs.remove(name), Vec::new());
        for instruction in &modules[name] {
            match (instruction.operator, &repair) {
                ("if", _) => nodes.push(with_inputs(
                    instruction,
                    instruction.inputs.iter().take(1).map(|&input| input.into()),
                )),
                ("@param", Some(repair)) if repair.passed.contains_key(instruction.output) => {
                    nodes.push(node(
                        "identity",
                        instruction.output,
                        &[repair.passed[instruction.output]],
                    ));
                }
                ("@return", Some(repair)) => {
                    let mut results = Vec::new();
                    for (position, &result) in instruction.inputs.iter().enumerate() {
                        let copy = format!("{name}:@copy{position}");
                        let shape = shapes[result].field("shape")?.shape()?;
                        let copyable = shape.is_definite() && shape.elements() > 0;
                        if copyable && (repair.copies_all || lies_outside(&modules[name], result)) {
                            nodes.extend(copy_nodes(result, &shape, &copy));
                            results.push(copy.into());
                        } else {
                            results.push(result.into());
                        }
                    }
                    nodes.push(with_inputs(instruction, results));
                }
                _ => nodes.push(instruction.saved.0.to_owned()),
            }
        }
        rewritten.push((
            name.into(),
            mxr::map([("name", name.into()), ("nodes", Value::Array(nodes))]),
        ));
    }
    Ok(program.with_field("modules", Value::Map(rewritten)))
}

fn read_modules<'a>(program: Node<'a>) -> Result<Modules<'a>> {
    let read = |saved: Node<'a>| {
        let names = |key| {
            saved
                .find(key)
                .into_iter()
                .flat_map(Node::items)
                .map(Node::text)
                .collect::<Result<_>>()
        };
        let (operator, output) = (saved.field("name")?.text()?, saved.field("output")?.text()?);
        Ok(Instruction {
            saved,
            operator,
            output,
            inputs: names("inputs")?,
            modules: names("module_inputs")?,
        })
    };
    let module = |(name, module): (Node<'a>, Node<'a>)| {
        Ok((
            name.text()?,
            module
                .field("nodes")?
                .items()
                .map(read)
                .collect::<Result<_>>()?,
        ))
    };
    program.field("modules")?.entries().map(module).collect()
}

fn plan<'a>(modules: &Modules<'a>) -> Result<HashMap<&'a str, Repair<'a>>> {
    let mut repairs = HashMap::new();
    for instruction in modules.values().flatten() {
        if matches!(instruction.operator, "loop" | "select_module") {
            repairs.extend(
                instruction
                    .modules
                    .iter()
                    .map(|&module| (module, Repair::default())),
            );
        }
        if instruction.operator != "if" {
            continue;
        }
        let mut parameters = Vec::new();
        for &branch in &instruction.modules {
            repairs.insert(
                branch,
                Repair {
                    copies_all: true,
                    ..Repair::default()
                },
            );
            for parameter in modules[branch]
                .iter()
                .filter(|each| each.operator == "@param")
            {
                parameters.push((
                    parameter
                        .saved
                        .field("operator")?
                        .field("parameter")?
                        .text()?,
                    branch,
                    parameter.output,
                ));
            }
        }
        let names: BTreeSet<&str> = parameters.iter().map(|&(name, ..)| name).collect();
        ensure!(
            names.len() < instruction.inputs.len(),
            InvalidProgram,
            "an `if` has no input for some of {names:?}"
        );
        for (name, branch, output) in parameters {
            let passed = instruction.inputs[1 + names.range(..name).count()];
            repairs
                .entry(branch)
                .or_default()
                .passed
                .insert(output, passed);
        }
    }
    Ok(repairs)
}

fn lies_outside<'a>(module: &[Instruction<'a>], mut value: &'a str) -> bool {
    loop {
        match module.iter().find(|each| each.output == value) {
            Some(Instruction {
                operator: "identity",
                inputs,
                ..
            }) if !inputs.is_empty() => value = inputs[0],
            // A custom operation writes to memory of its own, which its next run reuses.
            found => return found.is_none_or(|each| custom::find(each.operator).is_some()),
        }
    }
}

/// Instructions that copy `source` exactly, and that no pass simplifies away.
fn copy_nodes(source: &str, shape: &Shape, copy: &str) -> Vec<Value> {
    use DataType::{F64, I64, U32, U64};
    if !matches!(shape.data_type(), F64 | I64 | U32 | U64) {
        // This fuses with whatever pointwise work made the value.
        return vec![node("max", copy, &[source, source])];
    }
    // The target computes these types in `f32`, except in a few operators such as this one.
    let (rows, name) = (shape.lengths()[0], format!("{copy}:rows"));
    let sizes = |sizes: [usize; 2]| Value::from_iter(sizes);
    let none = || Value::Array(Vec::new());
    let shape = mxr::map([
        ("type", DataType::I64.saved_name().into()),
        ("lens", sizes([rows, 1])),
        ("strides", sizes([1, 1])),
        ("dynamic_dimensions", none()),
        ("sub_shapes", none()),
    ]);
    let data = Value::Binary((0..rows as i64).flat_map(i64::to_ne_bytes).collect());
    let mut literal = node("@literal", &name, &[]);
    if let Value::Map(fields) = &mut literal {
        fields.push((
            "literal".into(),
            mxr::map([("shape", shape), ("data", data)]),
        ));
    }
    vec![
        literal,
        node("scatternd_none", copy, &[source, &name, source]),
    ]
}

/// An instruction with no attributes. Loading works out its shape.
fn node(operator: &str, output: &str, inputs: &[&str]) -> Value {
    mxr::map([
        ("output", output.into()),
        ("name", operator.into()),
        ("normalized", false.into()),
        ("operator", Value::Array(Vec::new())),
        ("inputs", inputs.iter().copied().collect()),
    ])
}

fn with_inputs(instruction: &Instruction<'_>, inputs: impl IntoIterator<Item = Value>) -> Value {
    instruction
        .saved
        .with_field("inputs", Value::from_iter(inputs))
}
