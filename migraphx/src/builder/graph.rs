//! The program under construction. A call that fails leaves it as it was.

use std::collections::BTreeSet;

use migraphx_sys::{migraphx_instruction, migraphx_module_t, migraphx_program};

use super::records::{ModuleRecord, Operand, Origin};
use super::{attributes, control_flow, operands, probe, signatures};
use crate::error::{Result, bail, ensure};
use crate::ffi::{Owned, c_string, create, get, registry};
use crate::program::custom;
use crate::program::rules::InputRules;
use crate::program::{Metadata, Program};
use crate::value::parameter::Parameter;
use crate::value::{Argument, DataType, Operation, Shape};

pub(super) const MAIN: usize = 0;

/// MIGraphX recurses through sub-modules.
const MAX_DEPTH: usize = 32;

pub(super) struct Graph {
    program: Owned<migraphx_program>,
    /// Borrowed from the program, which keeps its modules in place.
    module_handles: Vec<migraphx_module_t>,
    modules: Vec<ModuleRecord>,
    values: Vec<Value>,
    rules: InputRules,
    operators: BTreeSet<String>,
}

// SAFETY: the module pointers lead into the program, which moves with them.
unsafe impl Send for Graph {}

struct Value {
    handle: Owned<migraphx_instruction>,
    module: usize,
    operand: Operand,
}

impl Graph {
    pub(super) fn new() -> Result<Self> {
        // SAFETY: the program is new, and has a main module.
        let (main, program) = unsafe {
            let program = create!(migraphx_program_create())?;
            (
                get!(migraphx_program_get_main_module(program.as_raw()))?,
                program,
            )
        };
        Ok(Self {
            program,
            module_handles: vec![main],
            modules: vec![ModuleRecord {
                name: "main".to_owned(),
                ..ModuleRecord::default()
            }],
            values: Vec::new(),
            rules: InputRules::default(),
            operators: BTreeSet::new(),
        })
    }

    pub(super) fn module_name(&self, module: usize) -> &str {
        &self.modules[module].name
    }

    pub(super) fn raw_module(&self, module: usize) -> migraphx_module_t {
        self.module_handles[module]
    }

    pub(super) fn raw_instruction(&self, value: usize) -> *mut migraphx_instruction {
        self.values[value].handle.as_raw()
    }

    pub(super) fn shape(&self, value: usize) -> &Shape {
        &self.values[value].operand.shape
    }

    pub(super) fn create_module(&mut self, name: &str) -> Result<usize> {
        // Compiling makes modules called `<parent>:<pass>` and `dim_<length>`.
        let is_split = name
            .strip_prefix("dim_")
            .is_some_and(|length| length.parse::<usize>().is_ok());
        ensure!(
            !(name.is_empty() || name.contains(':') || is_split),
            InvalidProgram,
            "a module cannot be called {name:?}: MIGraphX keeps the empty name, `dim_<number>` and names with `:`"
        );
        ensure!(
            self.modules.iter().all(|other| other.name != name),
            InvalidProgram,
            "there is a module `{name}` already"
        );
        let c_name = c_string(name)?;
        // SAFETY: the program is borrowed exclusively, and has no module of this name.
        let handle = unsafe {
            get!(migraphx_program_create_module(
                self.program.as_raw(),
                c_name.as_ptr()
            ))
        }?;
        self.module_handles.push(handle);
        self.modules.push(ModuleRecord {
            name: name.to_owned(),
            ..ModuleRecord::default()
        });
        Ok(self.modules.len() - 1)
    }

    pub(super) fn add_parameter(
        &mut self,
        module: usize,
        name: &str,
        shape: &Shape,
    ) -> Result<usize> {
        let handle = self.open(module)?;
        let record = &mut self.modules[module];
        ensure!(
            !(name.is_empty()
                || name.starts_with('@')
                || name.contains("#output_")
                || name == "scratch"),
            InvalidProgram,
            "a parameter cannot be called {name:?}: MIGraphX keeps the empty name, `scratch`, `@...` and `...#output_...`"
        );
        let is_new = record.parameters.iter().all(|other| other.name != name);
        ensure!(
            is_new,
            InvalidProgram,
            "module `{}` has a parameter `{name}` already",
            record.name
        );
        ensure!(
            shape.data_type() != DataType::Tuple,
            NotSupported,
            "the C API cannot pass a tuple, so `{name}` cannot be one"
        );
        let (c_name, c_shape) = (c_string(name)?, shape.to_handle()?);
        // SAFETY: the module has no parameter of this name, and copies the name and the shape.
        let added = unsafe {
            create!(migraphx_module_add_parameter(
                handle,
                c_name.as_ptr(),
                c_shape.as_raw()
            ))
        }?;
        record.parameters.push(Parameter {
            name: name.to_owned(),
            shape: shape.clone(),
        });
        let origin = if module == MAIN {
            Origin::Input(name.to_owned())
        } else {
            Origin::Local(name.to_owned())
        };
        Ok(self.record(added, module, Operand::new(shape.clone(), origin)))
    }

    pub(super) fn add_literal(&mut self, module: usize, literal: &Argument<'_>) -> Result<usize> {
        let (handle, shape) = (self.open(module)?, literal.shape());
        let is_integral = shape.data_type().is_integral();
        let origin = if is_integral {
            Origin::Constant(literal.clone().into_owned()?)
        } else {
            Origin::Unknown
        };
        let (c_shape, data) = (shape.to_handle()?, literal.as_bytes().as_ptr());
        // SAFETY: the module copies as many bytes as the shape says, which an argument has.
        let added = unsafe {
            create!(migraphx_module_add_literal(
                handle,
                c_shape.as_raw(),
                data.cast()
            ))
        }?;
        Ok(self.record(added, module, Operand::new(shape.clone(), origin)))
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
        let handle = self.open(module)?;
        let borrows = self.check_scope(module, inputs, modules)?;
        let given: Vec<Operand> = inputs
            .iter()
            .map(|&input| self.values[input].operand.clone())
            .collect();
        let mut shapes: Vec<Shape> = given.iter().map(|operand| operand.shape.clone()).collect();
        let _tables = registry::read();
        if checked {
            attributes::check_operator(operation)?;
        }
        let c_operation = operation.to_handle()?;
        let mut rules = Vec::new();
        if checked {
            let records: Vec<_> = modules.iter().map(|&sub| &self.modules[sub]).collect();
            operands::check(operation, &given)?;
            attributes::check(operation, &shapes)?;
            signatures::check(operation, &given)?;
            let mut needs = control_flow::check(operation, &given, &records)?;
            needs.extend(operands::needs(operation, &given));
            rules = operands::settle(needs, &given, module == MAIN)?;
        }
        let room = custom::find(operation.name())
            .map(|custom| custom.room(&shapes, self.values.len()))
            .transpose()?;
        shapes.extend(room.iter().map(|room| room.shape().clone()));
        let c_modules: Vec<_> = modules
            .iter()
            .map(|&sub| self.module_handles[sub])
            .collect();
        // SAFETY: the checks above, or the caller, cover what MIGraphX asserts.
        let shape = unsafe { probe::result_shape(&c_operation, &shapes, &c_modules) }?;
        let result = operands::result(operation, &given, shape, checked)?;

        let mut inputs = inputs.to_vec();
        if let Some(room) = room {
            inputs.push(self.add_literal(module, &room)?);
        }
        let c_inputs = probe::list(inputs.iter().map(|&input| &self.values[input].handle))?;
        // SAFETY: as above, and the inputs and the sub-modules are this program's and in scope.
        let added = unsafe { probe::append(handle, &c_operation, &c_inputs, &c_modules) }?;
        for &sub in modules {
            self.modules[sub].attached = true;
            self.modules[module].depth =
                self.modules[module].depth.max(self.modules[sub].depth + 1);
        }
        self.modules[module].borrows_from.extend(borrows);
        rules.into_iter().for_each(|rule| self.rules.add(rule));
        self.operators.insert(operation.name().to_owned());
        Ok(self.record(added, module, result))
    }

    pub(super) fn add_allocation(&mut self, module: usize, shape: &Shape) -> Result<usize> {
        shape.require_definite()?;
        let (handle, c_shape) = (self.open(module)?, shape.to_handle()?);
        let _tables = registry::read();
        // SAFETY: the module is open, and copies the shape.
        let added = unsafe { create!(migraphx_module_add_allocation(handle, c_shape.as_raw())) }?;
        Ok(self.record(added, module, Operand::new(shape.clone(), Origin::Unknown)))
    }

    pub(super) fn add_return(&mut self, module: usize, values: &[usize]) -> Result<()> {
        let handle = self.open(module)?;
        let borrows = self.check_scope(module, values, &[])?;
        let results: Vec<Operand> = values
            .iter()
            .map(|&value| self.values[value].operand.clone())
            .collect();
        ensure!(
            !results.is_empty(),
            InvalidProgram,
            "a module returns at least one value"
        );
        for Operand { shape, origin, .. } in &results {
            ensure!(
                !matches!(origin, Origin::Undefined),
                InvalidProgram,
                "the result of `undefined` cannot be returned"
            );
            let is_tuple = shape.data_type() == DataType::Tuple;
            ensure!(
                !is_tuple,
                InvalidProgram,
                "the tuple {shape} cannot be returned; take its members with `get_tuple_elem`"
            );
        }
        let c_values = probe::list(values.iter().map(|&value| &self.values[value].handle))?;
        // SAFETY: the module is open, and the values are this program's and in scope.
        unsafe { create!(migraphx_module_add_return(handle, c_values.as_raw())) }?;
        self.modules[module].borrows_from.extend(borrows);
        self.modules[module].results = Some(results);
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Program> {
        ensure!(
            self.modules[MAIN].results.is_some(),
            InvalidProgram,
            "the main module has no return; call `add_return`"
        );
        if let Some(unused) = self.modules[1..].iter().find(|module| !module.attached) {
            bail!(
                InvalidProgram,
                "no instruction uses the module `{}`",
                unused.name
            );
        }
        Program::new(
            self.program,
            Metadata {
                rules: self.rules,
                operators: Some(self.operators),
                ..Metadata::default()
            },
        )
    }

    fn open(&self, module: usize) -> Result<migraphx_module_t> {
        let ModuleRecord { name, results, .. } = &self.modules[module];
        ensure!(
            results.is_none(),
            InvalidProgram,
            "module `{name}` has returned, and cannot be added to"
        );
        Ok(self.module_handles[module])
    }

    /// Checks that `module` may use these values and sub-modules, and gives the modules that it
    /// would then borrow from. The main module has nothing round it, so a borrow that no enclosing
    /// module settles is refused at the latest when it gets there.
    fn check_scope(
        &self,
        module: usize,
        values: &[usize],
        modules: &[usize],
    ) -> Result<BTreeSet<usize>> {
        let mut borrows: BTreeSet<usize> = values
            .iter()
            .map(|&value| self.values[value].module)
            .collect();
        for (position, &sub) in modules.iter().enumerate() {
            let ModuleRecord {
                name,
                results,
                attached,
                depth,
                borrows_from,
                ..
            } = &self.modules[sub];
            ensure!(
                sub != MAIN,
                InvalidProgram,
                "the main module cannot be a sub-module"
            );
            ensure!(
                results.is_some(),
                InvalidProgram,
                "module `{name}` needs its return before it is used"
            );
            let is_free = !attached && !modules[..position].contains(&sub);
            ensure!(
                is_free,
                InvalidProgram,
                "module `{name}` is a sub-module already, and can be one only once"
            );
            ensure!(
                *depth < MAX_DEPTH,
                InvalidProgram,
                "modules nest at most {MAX_DEPTH} deep"
            );
            borrows.extend(borrows_from);
        }
        borrows.remove(&module);
        let is_unreachable = |&&owner: &&usize| {
            module == MAIN || self.modules[owner].attached || modules.contains(&owner)
        };
        if let Some(&owner) = borrows.iter().find(is_unreachable) {
            let (owner, user) = (self.module_name(owner), self.module_name(module));
            bail!(
                InvalidProgram,
                "an instruction of module `{owner}` is out of scope in `{user}`: only the modules inside `{owner}` can use it"
            );
        }
        Ok(borrows)
    }

    fn record(
        &mut self,
        handle: Owned<migraphx_instruction>,
        module: usize,
        operand: Operand,
    ) -> usize {
        self.values.push(Value {
            handle,
            module,
            operand,
        });
        self.values.len() - 1
    }
}
