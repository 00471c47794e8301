//! Runs on host memory.

use std::ops::Range;
use std::sync::Arc;

use migraphx_sys::{
    migraphx_arguments, migraphx_program_parameters, migraphx_program_parameters_t,
};

use super::launch::{LastShape, add_to_map};
use crate::argument::{Argument, Storage, data_of, zeroed_words};
use crate::error::Result;
use crate::parameter::{self, Parameter};
use crate::program::Program;
use crate::raw::{Owned, create, get};
use crate::shape::Shape;

/// The parameter map of one program, kept from run to run so that a run on the same memory as the
/// last makes no call to fill it.
pub(crate) struct HostRun {
    /// Between runs it holds stale pointers, which nothing follows.
    map: Owned<migraphx_program_parameters>,
    slots: Vec<Slot>,
    /// MIGraphX may not be given the caller's memory.
    copies_inputs: bool,
    results: Vec<LastShape>,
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
        // SAFETY: the function has no input.
        let map = unsafe { create!(migraphx_program_parameters_create()) }?;
        let slots = program.parameters.iter().map(|_| Slot::default()).collect();
        Ok(Self {
            map,
            slots,
            copies_inputs,
            results: Vec::new(),
        })
    }

    /// Checks the inputs, and gives a map of them that is valid while they and `self` are borrowed.
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        program: &Program,
        inputs: impl IntoIterator<Item = (&'a str, &'a Argument<'a>)>,
    ) -> Result<migraphx_program_parameters_t> {
        let parameters = &program.parameters;
        let inputs = parameter::arrange(parameters, inputs)?;
        for ((slot, parameter), input) in self.slots.iter_mut().zip(parameters).zip(&inputs) {
            slot.bind(&self.map, parameter, input, self.copies_inputs)?;
        }
        program
            .metadata
            .rules
            .check(|name| Some(inputs[parameter::position(parameters, name)?]))?;
        Ok(self.map.as_ptr())
    }

    /// Turns the results of a run into arguments that outlive its inputs. They are copied if
    /// `transient`, or if they are views of an input, and else stay where MIGraphX put them.
    ///
    /// # Safety
    ///
    /// The results come from a finished run on the last map, whose inputs are still borrowed. They
    /// are in host memory, which they own unless it is an input's or they are `transient`.
    #[inline]
    pub(crate) unsafe fn collect(
        &mut self,
        results: Owned<migraphx_arguments>,
        transient: bool,
    ) -> Result<Vec<Argument<'static>>> {
        let results = Arc::new(results);
        // SAFETY: the list is live.
        let count = unsafe { get!(migraphx_arguments_size(results.as_ptr())) }?;
        self.results.resize_with(count, LastShape::default);
        let mut arguments = Vec::with_capacity(count);
        for (index, last) in self.results.iter_mut().enumerate() {
            // SAFETY: the list lends its item. The data stays as it is while the list lives, or
            // else is copied at once.
            let (shape, mut storage) = unsafe {
                let result = get!(migraphx_arguments_get(results.as_ptr(), index))?;
                let shape = last.read(result)?;
                let data = data_of(result, &shape)?;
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
    fn bind(
        &mut self,
        map: &Owned<migraphx_program_parameters>,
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
            add_to_map(map, parameter.name(), &plan.layout, data.cast())?;
            self.bound = addresses;
        }
        Ok(())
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
