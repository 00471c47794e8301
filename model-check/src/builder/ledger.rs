//! The modules and values of a program under construction, with their names and scopes.

use std::collections::BTreeSet;

use super::call::Call;
use super::records::{Module, Operand, Operator, Shape, Source};
use super::{attributes, control_flow, operands, signatures};
use crate::fault::{FaultKind, Result, ensure, fault};
use crate::rules::InputRules;

/// The number of the module that a run starts in.
pub const MAIN: usize = 0;

/// MIGraphX recurses through sub-modules.
const MAX_DEPTH: usize = 32;

/// What is known of a program under construction.
///
/// Modules and values are numbered in the order in which they are added, and any other number is a
/// panic. Each `check_` method changes nothing, and must pass before the matching `add_` method.
#[derive(Debug)]
pub struct Ledger<S> {
    modules: Vec<Module<S>>,
    /// Each with the number of its module.
    values: Vec<(usize, Operand<S>)>,
    rules: InputRules,
}

/// An instruction or a return that is in scope, and not yet added.
#[derive(Debug)]
pub struct Pending<S> {
    module: usize,
    inputs: Vec<Operand<S>>,
    modules: Vec<usize>,
    /// The modules that `module` would borrow from.
    borrows: BTreeSet<usize>,
    rules: InputRules,
}

impl<S: Shape> Pending<S> {
    /// Checks the shape that MIGraphX has worked out for the operator `name`.
    pub fn check_result(&self, name: &str, shape: &S) -> Result<()> {
        let check = |input: &Operand<S>| operands::check_result(name, &input.shape, shape);
        self.inputs.first().map_or(Ok(()), check)
    }
}

impl<S> Default for Ledger<S> {
    /// A program with an empty main module.
    fn default() -> Self {
        Self {
            modules: vec![Module::new("main")],
            values: Vec::new(),
            rules: InputRules::default(),
        }
    }
}

impl<S: Shape> Ledger<S> {
    /// The name of a module.
    pub fn module_name(&self, module: usize) -> &str {
        &self.modules[module].name
    }

    /// The shape of a value.
    pub fn shape(&self, value: usize) -> &S {
        &self.values[value].1.shape
    }

    /// Checks the name for a new module.
    pub fn check_module(&self, name: &str) -> Result<()> {
        // Compiling makes modules called `<parent>:<pass>` and `dim_<length>`.
        let is_length = |length: &str| length.parse::<usize>().is_ok();
        ensure!(
            !(name.is_empty()
                || name.contains(':')
                || name.strip_prefix("dim_").is_some_and(is_length)),
            Program,
            "a module cannot be called {name:?}: MIGraphX keeps the empty name, `dim_<number>` and names with `:`"
        );
        let is_new = self.modules.iter().all(|other| other.name != name);
        ensure!(is_new, Program, "there is a module `{name}` already");
        Ok(())
    }

    /// Adds a module, and gives its number.
    pub fn add_module(&mut self, name: &str) -> usize {
        self.modules.push(Module::new(name));
        self.modules.len() - 1
    }

    /// Checks that a module can take another value.
    pub fn check_value(&self, module: usize) -> Result<()> {
        let Module { name, results, .. } = &self.modules[module];
        ensure!(
            results.is_empty(),
            Program,
            "module `{name}` has returned, and cannot be added to"
        );
        Ok(())
    }

    /// Adds a literal, or memory whose contents are not known.
    pub fn add_value(&mut self, module: usize, shape: S) {
        let source = Source::Literal(self.values.len());
        self.values.push((module, Operand::new(shape, source)));
    }

    /// Checks a new parameter of a module.
    pub fn check_parameter(&self, module: usize, name: &str, shape: &S) -> Result<()> {
        self.check_value(module)?;
        ensure!(
            !(["", "scratch"].contains(&name)
                || name.starts_with('@')
                || name.contains("#output_")),
            Program,
            "a parameter cannot be called {name:?}: MIGraphX keeps the empty name, `scratch`, `@...` and `...#output_...`"
        );
        let record = &self.modules[module];
        ensure!(
            record.parameters.iter().all(|(other, _)| other != name),
            Program,
            "module `{}` has a parameter `{name}` already",
            record.name
        );
        ensure!(
            shape.element().is_some(),
            Unsupported,
            "the C API cannot pass a tuple, so `{name}` cannot be one"
        );
        Ok(())
    }

    /// Adds a parameter.
    pub fn add_parameter(&mut self, module: usize, name: &str, shape: S) {
        self.modules[module]
            .parameters
            .push((name.to_owned(), shape.clone()));
        let source = match module {
            MAIN => Source::Input(name.to_owned()),
            _ => Source::Local(name.to_owned()),
        };
        self.values.push((module, Operand::new(shape, source)));
    }

    /// Checks that `module` may use these values and sub-modules. The main module has nothing round
    /// it, so a borrow that no enclosing module settles is refused at the latest when it gets there.
    pub fn check_scope(
        &self,
        module: usize,
        values: &[usize],
        modules: &[usize],
    ) -> Result<Pending<S>> {
        self.check_value(module)?;
        let values = values.iter().map(|&value| self.values[value].clone());
        let (mut borrows, inputs): (BTreeSet<_>, _) = values.unzip();
        for (position, &sub) in modules.iter().enumerate() {
            let (record, name) = (&self.modules[sub], self.module_name(sub));
            ensure!(
                sub != MAIN,
                Program,
                "the main module cannot be a sub-module"
            );
            ensure!(
                !record.results.is_empty(),
                Program,
                "module `{name}` needs its return before it is used"
            );
            ensure!(
                !record.attached && !modules[..position].contains(&sub),
                Program,
                "module `{name}` is a sub-module already, and can be one only once"
            );
            ensure!(
                record.depth < MAX_DEPTH,
                Program,
                "modules nest at most {MAX_DEPTH} deep"
            );
            borrows.extend(&record.borrows_from);
        }
        borrows.remove(&module);
        for &owner in &borrows {
            let is_closed =
                module == MAIN || self.modules[owner].attached || modules.contains(&owner);
            let (owner, user) = (self.module_name(owner), self.module_name(module));
            ensure!(
                !is_closed,
                Program,
                "an instruction of module `{owner}` is out of scope in `{user}`: only the modules inside `{owner}` can use it"
            );
        }
        Ok(Pending {
            module,
            inputs,
            modules: modules.to_vec(),
            borrows,
            rules: InputRules::default(),
        })
    }

    /// Checks an operator's attributes and inputs. `literal` gives the elements of a value that
    /// [`add_value`](Self::add_value) added, if they are known.
    pub fn check_operator(
        &self,
        pending: &mut Pending<S>,
        operator: &Operator<S>,
        literal: impl Fn(usize) -> Option<Vec<i64>>,
    ) -> Result<()> {
        let modules = Vec::from_iter(pending.modules.iter().map(|&sub| &self.modules[sub]));
        let mut call = Call {
            operator,
            inputs: &pending.inputs,
            literal: &literal,
            rules: &mut pending.rules,
        };
        attributes::check_name(operator)
            .and_then(|()| operands::check_kinds(&call))
            .and_then(|()| attributes::check(&call))
            .and_then(|()| operands::check_not_empty(&call))
            .and_then(|()| signatures::check(&mut call))
            .and_then(|()| control_flow::check(&mut call, &modules))
            .map_err(|fault| fault.of(FaultKind::Program))
    }

    /// Adds an instruction of the operator `name`, whose result has this shape.
    pub fn add_instruction(&mut self, pending: Pending<S>, name: &str, shape: S) {
        let result = operands::result(name, pending.inputs.first(), shape);
        self.values.push((pending.module, result));
        self.settle(pending);
    }

    /// Keeps what an instruction needs, and no value: others have been added in its place.
    pub fn settle(&mut self, pending: Pending<S>) {
        let mut depth = self.modules[pending.module].depth;
        for sub in pending.modules {
            self.modules[sub].attached = true;
            depth = depth.max(self.modules[sub].depth + 1);
        }
        let module = &mut self.modules[pending.module];
        module.depth = depth;
        module.borrows_from.extend(pending.borrows);
        // A sub-module may be skipped for just the inputs that it cannot take.
        if pending.module == MAIN {
            self.rules.add_all(pending.rules);
        }
    }

    /// Checks the results with which a module is to end.
    pub fn check_return(&self, module: usize, values: &[usize]) -> Result<Pending<S>> {
        let pending = self.check_scope(module, values, &[])?;
        ensure!(
            !values.is_empty(),
            Program,
            "a module returns at least one value"
        );
        for Operand { shape, source, .. } in &pending.inputs {
            ensure!(
                *source != Source::Undefined,
                Program,
                "the result of `undefined` cannot be returned"
            );
            ensure!(
                shape.element().is_some(),
                Program,
                "the tuple {shape} cannot be returned; take its members with `get_tuple_elem`"
            );
        }
        Ok(pending)
    }

    /// Ends a module.
    pub fn add_return(&mut self, pending: Pending<S>) {
        let module = &mut self.modules[pending.module];
        module.borrows_from.extend(pending.borrows);
        module.results = pending.inputs;
    }

    /// Checks that the program is complete, and gives the rules for its inputs.
    pub fn finish(self) -> Result<InputRules> {
        ensure!(
            !self.modules[MAIN].results.is_empty(),
            Program,
            "the main module has no return; call `add_return`"
        );
        match self.modules[1..].iter().find(|module| !module.attached) {
            Some(Module { name, .. }) => {
                Err(fault!(Program, "no instruction uses the module `{name}`"))
            }
            None => Ok(self.rules),
        }
    }
}
