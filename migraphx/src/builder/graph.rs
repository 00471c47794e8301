//! The program under construction. A call that fails leaves it as it was.

use std::collections::BTreeSet;

use migraphx_sys::{migraphx_instruction, migraphx_module_t, migraphx_program};
use model_check::builder::Ledger;

use super::probe;
use crate::error::Result;
use crate::ffi::{Owned, c_string, create, get, registry};
use crate::program::{Metadata, Program, custom};
use crate::value::{Argument, Operation, Shape};
use crate::workarounds::instructions::{self, Input, Step};

/// Literals of floats up to this size are kept too, since they may be lengths or scales.
const MAX_KEPT_FLOATS: usize = 64;

/// MIGraphX's handles, under the numbers that the ledger gives their modules and values.
pub(super) struct Graph {
    program: Owned<migraphx_program>,
    /// Borrowed from the program, which keeps its modules in place.
    pub(super) modules: Vec<migraphx_module_t>,
    values: Vec<(Owned<migraphx_instruction>, Kept)>,
    pub(super) ledger: Ledger<Shape>,
    operators: BTreeSet<String>,
}

// SAFETY: the module pointers lead into the program, which moves with them.
unsafe impl Send for Graph {}

/// What the readers of a value may need to know of it.
enum Kept {
    Nothing,
    Literal(Argument<'static>),
    Pad(Operation),
}

impl Graph {
    pub(super) fn new() -> Result<Self> {
        // SAFETY: the function has no input.
        let program = unsafe { create!(migraphx_program_create()) }?;
        // SAFETY: the program is new, and has a main module.
        let main = unsafe { get!(migraphx_program_get_main_module(program.as_raw())) }?;
        Ok(Self {
            program,
            modules: vec![main],
            values: Vec::new(),
            ledger: Ledger::default(),
            operators: BTreeSet::new(),
        })
    }

    pub(super) fn handle(&self, value: usize) -> &Owned<migraphx_instruction> {
        &self.values[value].0
    }

    pub(super) fn create_module(&mut self, name: &str) -> Result<usize> {
        self.ledger.check_module(name)?;
        let (program, c_name) = (self.program.as_raw(), c_string(name)?);
        // SAFETY: the program is borrowed exclusively, and has no module of this name.
        let handle = unsafe { get!(migraphx_program_create_module(program, c_name.as_ptr())) }?;
        self.modules.push(handle);
        Ok(self.ledger.add_module(name))
    }

    pub(super) fn add_parameter(
        &mut self,
        module: usize,
        name: &str,
        shape: &Shape,
    ) -> Result<usize> {
        self.ledger.check_parameter(module, name, shape)?;
        // SAFETY: the module is open, and has no parameter of this name.
        let added = unsafe { probe::parameter(self.modules[module], name, shape) }?;
        self.ledger.add_parameter(module, name, shape.clone());
        Ok(self.record(added, Kept::Nothing))
    }

    pub(super) fn add_literal(&mut self, module: usize, literal: &Argument<'_>) -> Result<usize> {
        self.ledger.check_value(module)?;
        let (handle, shape) = (self.modules[module], literal.shape());
        let kept = match shape.data_type().is_integral() || shape.elements() <= MAX_KEPT_FLOATS {
            true => Kept::Literal(literal.clone().into_owned()?),
            false => Kept::Nothing,
        };
        let (c_shape, data) = (shape.to_handle()?, literal.as_bytes().as_ptr().cast());
        // SAFETY: the module copies as many bytes as the shape says, which an argument has.
        let added =
            unsafe { create!(migraphx_module_add_literal(handle, c_shape.as_raw(), data)) }?;
        self.ledger.add_value(module, shape.clone());
        Ok(self.record(added, kept))
    }

    pub(super) fn add_allocation(&mut self, module: usize, shape: &Shape) -> Result<usize> {
        shape.require_definite()?;
        self.ledger.check_value(module)?;
        let (handle, c_shape) = (self.modules[module], shape.to_handle()?);
        let _tables = registry::read();
        // SAFETY: the module is open, and copies the shape.
        let added = unsafe { create!(migraphx_module_add_allocation(handle, c_shape.as_raw())) }?;
        self.ledger.add_value(module, shape.clone());
        Ok(self.record(added, Kept::Nothing))
    }

    /// # Safety
    ///
    /// Unless `checked`, the operator is safe to compile and run with these inputs.
    pub(super) unsafe fn add_instruction(
        &mut self,
        module: usize,
        operation: &Operation,
        inputs: &[usize],
        modules: &[usize],
        checked: bool,
    ) -> Result<usize> {
        let mut pending = self.ledger.check_scope(module, inputs, modules)?;
        let (name, tables) = (operation.name(), registry::read());
        let custom = custom::find(name);
        if checked {
            let literal = |value: usize| match &self.values[value].1 {
                Kept::Literal(literal) => Some(literal.integers().collect()),
                _ => None,
            };
            let operator = operation.to_checked(custom.is_some());
            if !operator.is_known() && !name.contains("::") {
                // A name that MIGraphX lacks too is misspelt, and it says so.
                Operation::new(name).to_handle()?;
            }
            self.ledger
                .check_operator(&mut pending, &operator, literal)?;
        }
        let c_operation = operation.to_handle()?;
        let mut shapes: Vec<Shape> = inputs
            .iter()
            .map(|&input| self.ledger.shape(input).clone())
            .collect();
        let room = custom
            .map(|custom| custom.room(&shapes, self.values.len()))
            .transpose()?;
        shapes.extend(room.iter().map(|room| room.shape().clone()));
        let c_modules: Vec<_> = modules.iter().map(|&sub| self.modules[sub]).collect();
        // SAFETY: the checks above, or the caller, cover what MIGraphX asserts.
        let shape = unsafe { probe::result_shape(&c_operation, &shapes, &c_modules) }?;
        if checked {
            pending.check_result(name, &shape)?;
            let pad = inputs
                .first()
                .and_then(|&input| match &self.values[input].1 {
                    Kept::Pad(pad) => Some(pad),
                    _ => None,
                });
            let steps = instructions::replacement(operation, &shapes, pad)?;
            if !steps.is_empty() {
                drop(tables);
                let result = self.add_steps(module, steps, inputs)?;
                self.ledger.settle(pending);
                return Ok(result);
            }
        }

        let mut inputs = inputs.to_vec();
        if let Some(room) = room {
            inputs.push(self.add_literal(module, &room)?);
        }
        let c_inputs = probe::list(inputs.iter().map(|&input| self.handle(input)))?;
        // SAFETY: as above, and the inputs and the sub-modules are this program's and in scope.
        let added =
            unsafe { probe::append(self.modules[module], &c_operation, &c_inputs, &c_modules) }?;
        self.ledger.add_instruction(pending, name, shape);
        self.operators.insert(name.to_owned());
        let is_pad = name == "pad";
        Ok(self.record(
            added,
            if is_pad {
                Kept::Pad(operation.clone())
            } else {
                Kept::Nothing
            },
        ))
    }

    /// Adds what replaces a checked instruction that has the inputs `given`.
    fn add_steps(&mut self, module: usize, steps: Vec<Step>, given: &[usize]) -> Result<usize> {
        steps
            .into_iter()
            .try_fold(given[0], |previous, (operation, inputs)| {
                let value = |input| match input {
                    Input::Previous => Ok(previous),
                    Input::Given(position) => Ok(given[position]),
                    Input::Literal(literal) => self.add_literal(module, &literal),
                };
                let inputs = inputs.into_iter().map(value).collect::<Result<Vec<_>>>()?;
                // SAFETY: the steps need no more of the inputs than the checked instruction does.
                unsafe { self.add_instruction(module, &operation, &inputs, &[], false) }
            })
    }

    pub(super) fn add_return(&mut self, module: usize, values: &[usize]) -> Result<()> {
        let pending = self.ledger.check_return(module, values)?;
        let c_values = probe::list(values.iter().map(|&value| self.handle(value)))?;
        let handle = self.modules[module];
        // SAFETY: the module is open, and the values are this program's and in scope.
        unsafe { create!(migraphx_module_add_return(handle, c_values.as_raw())) }?;
        self.ledger.add_return(pending);
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Program> {
        let metadata = Metadata {
            rules: self.ledger.finish()?,
            operators: Some(self.operators),
            ..Metadata::default()
        };
        Program::new(self.program, metadata)
    }

    fn record(&mut self, handle: Owned<migraphx_instruction>, kept: Kept) -> usize {
        self.values.push((handle, kept));
        self.values.len() - 1
    }
}
