//! Runs on host memory.

use std::ops::Range;
use std::sync::Arc;

use migraphx_sys::{migraphx_arguments, migraphx_program_parameters_t};

use super::launch::{ParameterMap, read_result};
use crate::error::Result;
use crate::ffi::Owned;
use crate::program::Program;
use crate::value::parameter::{self, Parameter};
use crate::value::{Argument, Shape, Storage, zeroed_words};

/// The parameter map of one program, kept from run to run so that a run on the same memory as the
/// last makes no call to fill it.
pub(crate) struct HostRun {
    map: ParameterMap,
    slots: Vec<Slot>,
    /// MIGraphX may not be given the caller's memory.
    copies_inputs: bool,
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
        Ok(Self {
            map: ParameterMap::new(program)?,
            slots: program.parameters.iter().map(|_| Slot::default()).collect(),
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
        let slots = self.slots.iter_mut().zip(parameters);
        for ((slot, parameter), input) in slots.zip(arranged.iter().flatten()) {
            if !slot.is_bound_to(input) {
                slot.bind(&mut self.map, parameter, input, self.copies_inputs)?;
            }
        }
        let rules = &program.metadata.rules;
        if !rules.is_empty() {
            rules.check(|name| arranged[parameter::position(parameters, name)?])?;
        }
        Ok(self.map.as_raw())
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
        map: &mut ParameterMap,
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

impl Plan {
    fn new(parameter: &Parameter, given: &Shape, must_copy: bool) -> Result<Self> {
        let layout = parameter.layout_for(given)?;
        if layout.may_overlap() {
            // Different values would have to share a place.
            parameter.exact_layout(given)?;
        }
        let staged = must_copy || !given.places_elements_like(&layout);
        Ok(Self {
            given: given.clone(),
            layout,
            staged,
        })
    }
}
