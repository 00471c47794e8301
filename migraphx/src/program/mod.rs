//! A program that has not been compiled.

pub(crate) mod custom;

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fmt;
use std::path::Path;

use migraphx_sys::{migraphx_program, migraphx_program_t};
use model_check::rules::InputRules;

use crate::error::{Result, bail, ensure};
use crate::ffi::mxr::{self, Node};
use crate::ffi::{self, Object, Owned, call, create, get, registry};
use crate::value::parameter::{self, Parameter};
use crate::value::{Argument, Inputs, Shape, shape_handle};
use crate::workarounds::empty_literals;
use crate::workarounds::form::{Edits, Form};
use crate::workarounds::loop_order::LoopOrder;

/// A graph of instructions that is ready to be [compiled](Self::compile).
///
/// It comes from a [`ProgramBuilder`](crate::ProgramBuilder), from
/// [`parse_onnx`](Self::parse_onnx) or [`parse_tf`](Self::parse_tf), or from
/// [`load`](Self::load). `Display` lists its instructions. Programs are equal if those lists are;
/// they do not show large weights.
#[doc(alias = "migraphx_program_print", alias = "migraphx_module_print")]
#[doc(alias = "migraphx_program_equal")]
pub struct Program {
    /// Changed only through `&mut self` or `self`.
    pub(crate) handle: Owned<migraphx_program>,
    /// Sorted by name.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) outputs: Vec<Shape>,
    pub(crate) metadata: Metadata,
}

/// What we know of a program and MIGraphX does not keep.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    pub(crate) rules: InputRules,
    /// One for each result, or none.
    pub(crate) output_names: Vec<String>,
    /// What the check of its model warned of.
    pub(crate) warnings: Vec<String>,
    /// The operators that it was built from, if it came from the builder.
    pub(crate) operators: Option<BTreeSet<String>>,
    /// Whether it is known to have no `group_query_attention`.
    pub(crate) lacks_attention: bool,
    /// Absent only while the instructions are as they were added.
    pub(crate) loop_order: Option<LoopOrder>,
    /// The inputs that a run may write to. It is known for every program that is compiled for `gpu`.
    pub(crate) written_inputs: BTreeSet<String>,
}

impl Metadata {
    pub(crate) fn log_warnings(&self) {
        for warning in &self.warnings {
            log::warn!("{warning}");
        }
    }
}

impl Program {
    pub(crate) fn new(handle: Owned<migraphx_program>, metadata: Metadata) -> Result<Self> {
        // SAFETY: the program is live, and the list lives until the end of the statement.
        let outputs = unsafe {
            shape_handle::read_list(
                create!(migraphx_program_get_output_shapes(handle.as_raw()))?.as_raw(),
            )
        }?;
        // MIGraphX would abort on compiling it.
        ensure!(
            !outputs.is_empty(),
            InvalidModel,
            "the program is empty, or has no outputs"
        );
        Ok(Self {
            parameters: read_parameters(&handle)?,
            outputs,
            handle,
            metadata,
        })
    }

    /// Takes over a C program. Its inputs are not checked for indices out of range.
    ///
    /// # Safety
    ///
    /// `raw` is a live program that is not compiled and that nothing else uses or destroys. It is
    /// valid: compiling and running it causes no undefined behaviour. If it has a `loop`, it was
    /// neither loaded nor rewritten.
    pub unsafe fn from_raw(raw: migraphx_program_t) -> Result<Self> {
        // SAFETY: the caller gives up the program.
        Self::new(unsafe { Object::adopt(raw) }, Metadata::default())
    }

    /// The C program, which stays this object's and must not be changed.
    pub fn as_raw(&self) -> migraphx_program_t {
        self.handle.as_raw()
    }

    /// Gives up the C program, which the caller frees with `migraphx_program_destroy`.
    pub fn into_raw(self) -> migraphx_program_t {
        self.handle.0.into_raw()
    }

    /// The inputs, in the order of their names.
    #[doc(
        alias = "migraphx_program_get_parameter_shapes",
        alias = "migraphx_program_parameter_shapes_names"
    )]
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The shape of the input `name`, if there is one.
    #[doc(alias = "migraphx_program_parameter_shapes_get")]
    pub fn parameter_shape(&self, name: &str) -> Option<&Shape> {
        parameter::position(&self.parameters, name).map(|index| self.parameters[index].shape())
    }

    /// The shapes of the results.
    #[doc(
        alias = "migraphx_program_get_output_shapes",
        alias = "migraphx_shapes_get"
    )]
    pub fn output_shapes(&self) -> &[Shape] {
        &self.outputs
    }

    /// The names that the model gives its results, in their order. A program from the builder or
    /// from a plain file has none.
    pub fn output_names(&self) -> &[String] {
        &self.metadata.output_names
    }

    /// The position of the result `name` among those of a run. An unknown name is an
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) error that lists the known ones.
    pub fn output_index(&self, name: &str) -> Result<usize> {
        let names = self.output_names();
        match names.iter().position(|other| other == name) {
            Some(index) => Ok(index),
            None => bail!(
                InvalidValue,
                "the program has no output `{name}`; its names are {names:?}"
            ),
        }
    }

    /// A [generated](Argument::generate) argument for each parameter, each from a seed of its own.
    ///
    /// Values that the program uses as indices or divisors are brought into range. A dynamic
    /// dimension gets its first optimal length, or else its smallest above zero.
    pub fn generate_inputs(&self, seed: u64) -> Result<Inputs<'static>> {
        let generate = |(index, Parameter { name, shape }): (usize, &Parameter)| {
            let lengths = shape.dynamic_dimensions().iter().map(|dimension| {
                let (min, max) = dimension.range().into_inner();
                dimension
                    .optimals()
                    .first()
                    .map_or(1, |&optimal| optimal)
                    .clamp(min, max)
            });
            let shape = match shape.is_dynamic() {
                true => Shape::new(shape.data_type(), &lengths.collect::<Vec<_>>())?,
                false => shape.clone(),
            };
            let mut argument = Argument::generate(&shape, seed.wrapping_add(index as u64))?;
            self.metadata.rules.repair(name, &mut argument)?;
            Ok((name.clone(), argument))
        };
        self.parameters.iter().enumerate().map(generate).collect()
    }

    /// A copy, which shares the weights.
    #[doc(alias = "migraphx_program_assign_to")]
    pub fn try_clone(&self) -> Result<Self> {
        let _tables = registry::read();
        // SAFETY: the copy is new, and the original is only read.
        let handle = unsafe {
            let copy = create!(migraphx_program_create())?;
            call!(migraphx_program_assign_to(copy.as_raw(), self.as_raw()))?;
            copy
        };
        let (parameters, outputs) = (self.parameters.clone(), self.outputs.clone());
        Ok(Self {
            handle,
            parameters,
            outputs,
            metadata: self.metadata.clone(),
        })
    }

    /// Puts the instructions in a canonical order, so that programs can be compared.
    #[doc(alias = "migraphx_program_sort")]
    pub fn sort(&mut self) -> Result<()> {
        self.note_loop_order()?;
        // SAFETY: the program is live, and borrowed exclusively.
        unsafe { call!(migraphx_program_sort(self.as_raw())) }
    }

    /// To be called before anything moves the instructions.
    pub(crate) fn note_loop_order(&mut self) -> Result<()> {
        let Metadata {
            operators,
            loop_order,
            ..
        } = &self.metadata;
        if loop_order.is_none() {
            self.metadata.loop_order = Some(match operators {
                Some(known) if !known.contains("loop") => LoopOrder::default(),
                _ => self.inspect(&self.saved()?, |_, order| Ok(order))?,
            });
        }
        Ok(())
    }

    /// The program as MIGraphX saves it.
    pub(crate) fn saved(&self) -> Result<Vec<u8>> {
        self.saved_through(mxr::scratch_file()?.path())
    }

    pub(crate) fn saved_through(&self, file: &Path) -> Result<Vec<u8>> {
        mxr::save(&self.handle, file, mxr::MESSAGE_PACK)?;
        let mut saved = mxr::read(file)?;
        empty_literals::mend_lists(&mut saved);
        mxr::whole(saved, file)
    }

    /// Shows `read` the instructions in `saved`, which MIGraphX wrote of this program, with the
    /// parameters of each loop in their order.
    pub(crate) fn inspect<T>(
        &self,
        saved: &[u8],
        read: impl FnOnce(&Form<'_>, LoopOrder) -> Result<T>,
    ) -> Result<T> {
        let (saved, _) = mxr::decode(saved)?;
        let mut form = Form::read(Node(&saved))?;
        let known = self.metadata.loop_order.clone();
        let order = known.unwrap_or_else(|| LoopOrder::as_added(&form));
        order.apply(&mut form);
        read(&form, order)
    }

    /// `saved`, such that the program loads as it is now.
    pub(crate) fn in_order(&self, saved: Vec<u8>) -> Result<Vec<u8>> {
        let reordered = self.inspect(&saved, |form, order| {
            (!order.is_empty())
                .then(|| form.encode(Edits::default()))
                .transpose()
        })?;
        Ok(reordered.unwrap_or(saved))
    }

    /// The program with the edits that `plan` makes, which may also add to what we know of it.
    pub(crate) fn rewrite(
        mut self,
        plan: impl for<'a> FnOnce(&Form<'a>, &mut Edits<'a>, &mut Metadata) -> Result<()>,
    ) -> Result<Self> {
        let mut metadata = self.metadata.clone();
        let edited = self.inspect(&self.saved()?, |form, order| {
            let mut edits = Edits::default();
            metadata.loop_order = Some(order);
            plan(form, &mut edits, &mut metadata)?;
            if edits.is_empty() {
                return Ok(None);
            }
            empty_literals::plan(form, &mut edits)?;
            form.encode(edits).map(Some)
        })?;
        if let Some(edited) = edited {
            // The weights can be too large to hold twice.
            drop(self.handle);
            self.handle = mxr::from_bytes(&edited)?;
        }
        Ok(Self { metadata, ..self })
    }

    pub(crate) fn write_signature(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs: Vec<_> = self.outputs.iter().map(Shape::to_string).collect();
        write!(
            f,
            "({}) -> ({})",
            parameter::describe(&self.parameters),
            outputs.join(", ")
        )
    }
}

fn read_parameters(program: &Owned<migraphx_program>) -> Result<Vec<Parameter>> {
    // SAFETY: the program is live. The map fills in as many names as its size, and lends them and
    // the shapes for as long as it lives.
    unsafe {
        let shapes = create!(migraphx_program_get_parameter_shapes(program.as_raw()))?;
        let mut names =
            vec![std::ptr::null(); get!(migraphx_program_parameter_shapes_size(shapes.as_raw()))?];
        call!(migraphx_program_parameter_shapes_names(
            names.as_mut_ptr(),
            shapes.as_raw()
        ))?;
        let read = |name| {
            let Ok(text) = CStr::from_ptr(name).to_str() else {
                bail!(
                    InvalidModel,
                    "the name of the input {:?} is not UTF-8",
                    CStr::from_ptr(name)
                );
            };
            let shape = Shape::from_raw(get!(migraphx_program_parameter_shapes_get(
                shapes.as_raw(),
                name
            ))?);
            Ok(Parameter {
                name: text.to_owned(),
                shape: shape.map_err(|e| e.context(format_args!("input `{text}`")))?,
            })
        };
        let mut parameters = names.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        parameters.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(parameters)
    }
}

/// Without [captured output](crate::capture_output), this gives only the inputs and the outputs.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the program is live, and is only read.
        match ffi::printed(|| unsafe { call!(migraphx_program_print(self.as_raw())) }) {
            Some(listing) => f.write_str(listing.trim_end()),
            None => self.write_signature(f),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Program")?;
        self.write_signature(f)
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: both programs are live, and are only read.
        unsafe { get!(migraphx_program_equal(self.as_raw(), other.as_raw())) }
            .is_ok_and(|equal| equal)
    }
}
