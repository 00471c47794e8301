//! The builder as users see it.

use std::cell::RefCell;
use std::fmt;

use migraphx_sys::{migraphx_instruction_t, migraphx_module_t};
use model_check::builder::MAIN;

use super::graph::Graph;
use crate::error::{Result, ensure};
use crate::program::Program;
use crate::value::{Argument, Element, Operation, Shape};

/// Builds a [`Program`] instruction by instruction.
///
/// Each step is checked as it is taken, and one that fails leaves the builder as it was.
///
/// ```
/// use migraphx::{Argument, DataType, ProgramBuilder, Shape, Target};
///
/// let builder = ProgramBuilder::new()?;
/// let main = builder.main_module();
/// let shape = Shape::new(DataType::F32, &[3])?;
/// let x = main.add_parameter("x", &shape)?;
/// let bias = main.add_literal(&shape, &[10_f32, 20., 30.])?;
/// let sum = main.add_instruction("add", &[x, bias])?;
/// main.add_return(&[sum])?;
///
/// let mut program = builder.build()?.compile(Target::Ref)?;
/// let results = program.eval([("x", &Argument::from_slice(&[3], &[1_f32, 2., 3.])?)])?;
/// assert_eq!(results[0].as_slice::<f32>()?, [11., 22., 33.]);
/// # Ok::<(), migraphx::Error>(())
/// ```
///
/// Modules and instructions borrow the builder, so none outlives it:
///
/// ```compile_fail,E0505
/// # use migraphx::{DataType, ProgramBuilder, Shape};
/// let builder = ProgramBuilder::new()?;
/// let x = builder.main_module().add_parameter("x", &Shape::scalar(DataType::F32)?)?;
/// let program = builder.build()?;
/// x.shape();
/// # Ok::<(), migraphx::Error>(())
/// ```
pub struct ProgramBuilder(RefCell<Graph>);

impl ProgramBuilder {
    /// A builder with an empty main module.
    #[doc(alias = "migraphx_program_create")]
    pub fn new() -> Result<Self> {
        Ok(Self(RefCell::new(Graph::new()?)))
    }

    /// The module that a run starts in. Its parameters and its return are the program's.
    #[doc(alias = "migraphx_program_get_main_module")]
    pub fn main_module(&self) -> Module<'_> {
        Module {
            builder: self,
            index: MAIN,
        }
    }

    /// A new module, to become a branch of an `if` or the body of a `loop`.
    #[doc(alias = "migraphx_program_create_module")]
    pub fn create_module(&self, name: &str) -> Result<Module<'_>> {
        Ok(Module {
            builder: self,
            index: self.0.borrow_mut().create_module(name)?,
        })
    }

    /// The finished program. The main module has its return, and every other module is in use.
    pub fn build(self) -> Result<Program> {
        self.0.into_inner().finish()
    }
}

/// A list of instructions in a [`ProgramBuilder`]. It may use those of the modules that enclose it.
#[derive(Clone, Copy)]
pub struct Module<'b> {
    builder: &'b ProgramBuilder,
    index: usize,
}

/// An instruction in a [`ProgramBuilder`], which stands for its result.
#[derive(Clone, Copy)]
pub struct Instruction<'b> {
    builder: &'b ProgramBuilder,
    index: usize,
}

impl<'b> Module<'b> {
    /// Adds an input of the module.
    #[doc(alias = "migraphx_module_add_parameter")]
    pub fn add_parameter(self, name: &str, shape: &Shape) -> Result<Instruction<'b>> {
        self.add(|graph| graph.add_parameter(self.index, name, shape))
    }

    /// Adds a constant with a copy of `data`.
    #[doc(alias = "migraphx_module_add_literal")]
    pub fn add_literal<T: Element>(self, shape: &Shape, data: &[T]) -> Result<Instruction<'b>> {
        self.add_literal_from(&Argument::with_shape(shape, data)?)
    }

    /// Adds a constant with a copy of an argument of any type.
    pub fn add_literal_from(self, argument: &Argument<'_>) -> Result<Instruction<'b>> {
        self.add(|graph| graph.add_literal(self.index, argument))
    }

    /// Adds a value of which only the shape matters.
    ///
    /// MIGraphX's own outline is a null pointer, which crashes whatever reads it. This one is a
    /// constant that holds zeros.
    pub fn add_outline(self, shape: &Shape) -> Result<Instruction<'b>> {
        self.add_literal_from(&Argument::zeros(shape)?)
    }

    /// Adds memory for an operator such as `fill` to write to.
    #[doc(alias = "migraphx_module_add_allocation")]
    pub fn add_allocation(self, shape: &Shape) -> Result<Instruction<'b>> {
        self.add(|graph| graph.add_allocation(self.index, shape))
    }

    /// Adds an operator, given by name or as an [`Operation`], on these inputs.
    ///
    /// MIGraphX checks no index and no integer divisor. One that is a literal is checked here, and
    /// one that the main module takes from a parameter is checked at each
    /// [`eval`](crate::CompiledProgram::eval). One that the program computes is not checked.
    ///
    /// The operator is one of MIGraphX 7.1's public ones, or was
    /// [registered](crate::register_operation). Any other, such as one that a later release adds,
    /// needs [`add_instruction_unchecked`](Self::add_instruction_unchecked).
    ///
    /// # Errors
    ///
    /// [`InvalidProgram`](crate::ErrorKind::InvalidProgram) if the operator is unknown or does not
    /// take these attributes and inputs, and [`NotSupported`](crate::ErrorKind::NotSupported) if
    /// MIGraphX would get it wrong. The builder stays usable.
    #[doc(
        alias = "migraphx_module_add_instruction",
        alias = "migraphx_instructions_create"
    )]
    pub fn add_instruction(
        self,
        operation: impl Into<Operation>,
        inputs: &[Instruction<'_>],
    ) -> Result<Instruction<'b>> {
        self.add_instruction_with_modules(operation, inputs, &[])
    }

    /// Adds an `if`, a `loop`, a `select_module` or a `pointwise`. Each sub-module has its return,
    /// and serves no other instruction.
    ///
    /// The inputs of an `if` are its condition and then a value for each parameter of either branch,
    /// in the order of their names. Those of a `loop` are its trip count, its condition and the
    /// values that it carries.
    #[doc(
        alias = "migraphx_module_add_instruction_with_mod_args",
        alias = "migraphx_modules_create"
    )]
    pub fn add_instruction_with_modules(
        self,
        operation: impl Into<Operation>,
        inputs: &[Instruction<'_>],
        modules: &[Module<'_>],
    ) -> Result<Instruction<'b>> {
        // SAFETY: the instruction is checked.
        unsafe { self.add_operation(&operation.into(), inputs, modules, true) }
    }

    /// Adds any operator, a target's own (`hip::copy`) included, with none of the checks of its
    /// attributes and its inputs' values.
    ///
    /// # Safety
    ///
    /// MIGraphX can add the instruction without undefined behaviour, and also compile and run it if
    /// the program is compiled and run. It writes to no input of the program.
    pub unsafe fn add_instruction_unchecked(
        self,
        operation: impl Into<Operation>,
        inputs: &[Instruction<'_>],
        modules: &[Module<'_>],
    ) -> Result<Instruction<'b>> {
        // SAFETY: the caller's promise.
        unsafe { self.add_operation(&operation.into(), inputs, modules, false) }
    }

    /// Ends the module with these results.
    #[doc(alias = "migraphx_module_add_return")]
    pub fn add_return(self, results: &[Instruction<'_>]) -> Result<()> {
        let results = self.own(results.iter().map(|result| (result.builder, result.index)))?;
        self.builder.0.borrow_mut().add_return(self.index, &results)
    }

    /// The C module, which stays the builder's and must not be changed.
    pub fn as_raw(self) -> migraphx_module_t {
        self.builder.0.borrow().modules[self.index]
    }

    /// # Safety
    ///
    /// Unless `checked`, as `add_instruction_unchecked`.
    unsafe fn add_operation(
        self,
        operation: &Operation,
        inputs: &[Instruction<'_>],
        modules: &[Module<'_>],
        checked: bool,
    ) -> Result<Instruction<'b>> {
        let inputs = self.own(inputs.iter().map(|input| (input.builder, input.index)))?;
        let modules = self.own(modules.iter().map(|module| (module.builder, module.index)))?;
        // SAFETY: the caller's promise.
        self.add(|graph| unsafe {
            graph.add_instruction(self.index, operation, &inputs, &modules, checked)
        })
        .map_err(|error| error.context(format_args!("cannot add `{}`", operation.name())))
    }

    fn add(self, add: impl FnOnce(&mut Graph) -> Result<usize>) -> Result<Instruction<'b>> {
        Ok(Instruction {
            builder: self.builder,
            index: add(&mut self.builder.0.borrow_mut())?,
        })
    }

    fn own<'a>(
        self,
        items: impl Iterator<Item = (&'a ProgramBuilder, usize)>,
    ) -> Result<Vec<usize>> {
        let own = |(builder, index): (&ProgramBuilder, usize)| {
            ensure!(
                std::ptr::eq(builder, self.builder),
                InvalidProgram,
                "an instruction or a module belongs to another builder"
            );
            Ok(index)
        };
        items.map(own).collect()
    }
}

impl Instruction<'_> {
    /// The shape of the result.
    pub fn shape(self) -> Shape {
        self.builder.0.borrow().ledger.shape(self.index).clone()
    }

    /// The C instruction, which stays the builder's.
    pub fn as_raw(self) -> migraphx_instruction_t {
        self.builder.0.borrow().handle(self.index).as_raw()
    }
}

impl fmt::Debug for ProgramBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramBuilder").finish_non_exhaustive()
    }
}

impl fmt::Debug for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module")
            .field(&self.builder.0.borrow().ledger.module_name(self.index))
            .finish()
    }
}

impl fmt::Debug for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Instruction({}: {})", self.index, self.shape())
    }
}
