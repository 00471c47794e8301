//! Runs on host memory.

use std::ops::Range;
use std::sync::Arc;

use migraphx_sys::{
    migraphx_arguments, migraphx_program_parameter_shapes, migraphx_program_parameters,
    migraphx_program_parameters_t,
};

use super::launch::read_result;
use crate::error::Result;
use crate::ffi::{Owned, c_string, call, create, get};
use crate::program::Program;
use crate::value::parameter::{self, Parameter};
use crate::value::{Argument, Shape, Storage, zeroed_words};

/// The parameter map of one program, kept from run to run so that a run on the same memory as the
/// last makes no call to fill it.
pub(crate) struct HostRun {
    map: Map,
    slots: Vec<Slot>,
    /// MIGraphX may not be given the caller's memory.
    copies_inputs: bool,
}

struct Map {
    /// Between runs it holds stale pointers, which nothing follows.
    arguments: Owned<migraphx_program_parameters>,
    /// MIGraphX compares an argument that shares its parameter's shape by one pointer.
    shapes: Owned<migraphx_program_parameter_shapes>,
}

#[derive(Default)]
struct Slot {
    /// The shape that the input had last, and how it is passed.
    plan: Option<Plan>,
    /// The addresses that the map points at; empty if it must be set.
    bound: Range<usize>,
    staging: Vec<u64>,
}

struct Plan {
    given: Shape,
    layout: Shape,
    staged: bool,
}

impl HostRun {
    pub(crate) fn new(program: &Program, copies_inputs: bool) -> Result<Self> {
        // SAFETY: the program is live, and is only read.
        let map = unsafe {
            Map {
                arguments: create!(migraphx_program_parameters_create())?,
                shapes: create!(migraphx_program_get_parameter_shapes(program.as_raw()))?,
            }
        };
        let slots = program.parameters.iter().map(|_| Slot::default()).collect();
        Ok(Self {
            map,
            slots,
            copies_inputs,
        })
    }

    /// Checks the inputs, and gives a map of them that is valid while they and `self` are borrowed.
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        program: &Program,
        inputs: impl IntoIterator<Item = (&'a str, &'a Argument<'a>)>,
    ) -> Result<migraphx_program_parameters_t> {
        /// Most programs have no more inputs, and then a run allocates nothing for them.
        const FEW: usize = 8;
        let (parameters, mut few, mut many) = (&program.parameters, [None; FEW], Vec::new());
        let arranged = few.get_mut(..parameters.len()).unwrap_or_else(|| {
            many.resize(parameters.len(), None);
            &mut many
        });
        parameter::arrange(parameters, inputs, arranged)?;
        for ((slot, parameter), input) in self
            .slots
            .iter_mut()
            .zip(parameters)
            .zip(arranged.iter().flatten())
        {
            if !slot.is_bound_to(input) {
                slot.bind(&self.map, parameter, input, self.copies_inputs)?;
            }
        }
        if !program.metadata.rules.is_empty() {
            program
                .metadata
                .rules
                .check(|name| arranged[parameter::position(parameters, name)?])?;
        }
        Ok(self.map.arguments.as_raw())
    }

    /// Turns the results of a run into arguments that outlive its inputs. They are copied if
    /// `transient`, or if they are views of an input, and else stay where MIGraphX put them.
    ///
    /// # Safety
    ///
    /// The results come from a finished run of `program` on the last map, whose inputs are still
    /// borrowed. They are in host memory, which they own unless it is an input's or they are
    /// `transient`.
    #[inline]
    pub(crate) unsafe fn collect(
        &self,
        program: &Program,
        results: Owned<migraphx_arguments>,
        transient: bool,
    ) -> Result<Vec<Argument<'static>>> {
        let results = Arc::new(results);
        let mut arguments = Vec::with_capacity(program.outputs.len());
        for (index, declared) in program.outputs.iter().enumerate() {
            // SAFETY: the data stays as it is while the list lives, or else is copied at once.
            let (shape, mut storage) = unsafe {
                let (shape, data) = read_result(&results, index, declared)?;
                (shape, Storage::kept_by(results.clone(), data))
            };
            let address = storage.get().as_ptr().addr();
            if transient || self.slots.iter().any(|slot| slot.bound.contains(&address)) {
                storage = storage.copy()?;
            }
            arguments.push(Argument::from_storage(shape, storage)?);
        }
        Ok(arguments)
    }
}

impl Slot {
    #[inline]
    fn is_bound_to(&self, input: &Argument<'_>) -> bool {
        self.plan
            .as_ref()
            .is_some_and(|plan| !plan.staged && plan.given == *input.shape())
            && self.bound.start == input.as_bytes().as_ptr().addr()
    }

    fn bind(
        &mut self,
        map: &Map,
        parameter: &Parameter,
        input: &Argument<'_>,
        must_copy: bool,
    ) -> Result<()> {
        let plan = match &self.plan {
            Some(plan) if plan.given == *input.shape() => plan,
            _ => {
                let plan = Plan::new(parameter, input.shape(), must_copy)?;
                self.bound = 0..0;
                if plan.staged && size_of_val(&self.staging[..]) < plan.layout.bytes() {
                    self.staging = zeroed_words(plan.layout.bytes())?;
                }
                self.plan.insert(plan)
            }
        };
        let data = if plan.staged {
            input.copy_to(&plan.layout, bytemuck::cast_slice_mut(&mut self.staging));
            self.staging.as_mut_ptr().cast()
        } else {
            input.as_bytes().as_ptr().cast_mut()
        };
        let addresses = data.addr()..data.addr() + plan.layout.bytes();
        if addresses != self.bound {
            map.point(parameter, &plan.layout, data)?;
            self.bound = addresses;
        }
        Ok(())
    }
}

impl Map {
    /// Only a `HostRun` that is borrowed exclusively calls this.
    fn point(&self, parameter: &Parameter, layout: &Shape, data: *mut u8) -> Result<()> {
        let name = c_string(parameter.name())?;
        let chosen = parameter
            .shape()
            .is_dynamic()
            .then(|| layout.to_handle())
            .transpose()?;
        // SAFETY: the name is a parameter's. The map copies it and the argument, and neither call
        // follows the pointer.
        unsafe {
            let shape = match &chosen {
                Some(chosen) => chosen.as_raw(),
                None => get!(migraphx_program_parameter_shapes_get(
                    self.shapes.as_raw(),
                    name.as_ptr()
                ))?,
            };
            let argument = create!(migraphx_argument_create(shape, data.cast()))?;
            call!(migraphx_program_parameters_add(
                self.arguments.as_raw(),
                name.as_ptr(),
                argument.as_raw()
            ))
        }
    }
}

impl Plan {
    fn new(parameter: &Parameter, given: &Shape, must_copy: bool) -> Result<Self> {
        parameter.admit(given)?;
        let layout = parameter.layout_for(given)?;
        if layout.may_overlap() {
            // Different values would have to share a place.
            parameter.require_layout(given, &layout)?;
        }
        let staged = must_copy || !given.places_elements_like(&layout);
        Ok(Self {
            given: given.clone(),
            layout,
            staged,
        })
    }
}
