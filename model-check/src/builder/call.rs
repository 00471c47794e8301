//! One instruction with what is known of its inputs.

use std::ops::RangeInclusive;

use super::records::{Lengths, Operand, Operator, Shape, Source};
use crate::element::Element;
use crate::fault::{Fault, Result, ensure, fault};
use crate::operators::site::{Known, Origin, Role, Site, Trace};
use crate::rules::{Breach, Demand, InputRules};

pub(super) struct Call<'a, S> {
    pub(super) operator: &'a Operator<'a, S>,
    pub(super) inputs: &'a [Operand<S>],
    /// The elements of a literal, if they were kept.
    pub(super) literal: &'a dyn Fn(usize) -> Option<Vec<i64>>,
    pub(super) rules: &'a mut InputRules,
}

impl<'a, S: Shape> Call<'a, S> {
    /// The shape of an input, unless it is left out or `undefined`.
    pub(super) fn shape(&self, position: usize) -> Option<&'a S> {
        let input = self.inputs.get(position)?;
        (input.source != Source::Undefined).then_some(&input.shape)
    }

    pub(super) fn shapes(&self) -> impl Iterator<Item = &'a S> {
        (0..self.inputs.len()).filter_map(|position| self.shape(position))
    }

    /// The greatest lengths of an input; none if it is left out.
    pub(super) fn lengths(&self, position: usize) -> Vec<i64> {
        self.lens(position).unwrap_or_default()
    }

    /// This many inputs, of which the first have these ranks and definite lengths.
    pub(super) fn takes(&self, count: RangeInclusive<usize>, ranks: &[usize]) -> Result<()> {
        let given = self.inputs.len();
        ensure!(
            count.contains(&given),
            "it takes {count:?} inputs, not {given}"
        );
        for (position, (shape, rank)) in self.shapes().zip(ranks).enumerate() {
            ensure!(
                shape.is_definite() && shape.rank() == *rank,
                "input {position} must have {rank} fixed dimensions, unlike {shape}"
            );
        }
        Ok(())
    }
}

impl<S: Shape> Site for Call<'_, S> {
    fn lens(&self, operand: usize) -> Option<Vec<i64>> {
        self.shape(operand).map(S::lens)
    }

    fn shortest(&self, operand: usize) -> Option<Vec<i64>> {
        self.shape(operand).map(S::shortest)
    }

    fn element(&self, operand: usize) -> Option<Element> {
        self.shape(operand)?.element()
    }

    fn known(&mut self, operand: usize) -> Result<Known> {
        let Some(input) = self.inputs.get(operand) else {
            return Ok(Known::default());
        };
        let origin = match &input.source {
            Source::Literal(value) => {
                (self.literal)(*value).map_or(Origin::Unknown, Origin::Constant)
            }
            Source::Input(name) => Origin::Input(Trace::of(name)),
            _ => Origin::Unknown,
        };
        let in_order = !input.rearranged;
        Ok(Known { origin, in_order })
    }

    fn phrase(&self, role: Role) -> String {
        role.1.replace("{}", self.operator.name)
    }

    fn refusal(&self, role: Role, breach: &Breach) -> Fault {
        fault!(
            "it takes a literal whose {}",
            breach.describe(&self.phrase(role))
        )
    }

    fn rules(&mut self) -> &mut InputRules {
        self.rules
    }

    fn demand(&mut self, operand: usize, role: Role, demand: Demand) -> Result<()> {
        if let Some(shape) = self.shape(operand) {
            ensure!(
                shape.is_integral(),
                "input {operand} is {}, so it must be an integer, unlike {shape}",
                self.phrase(role)
            );
        }
        let known = self.known(operand)?;
        self.settle(known, role, demand)
    }
}
