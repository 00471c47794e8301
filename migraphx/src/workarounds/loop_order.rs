//! Keeps the order of a loop body's parameters through saving, which ROCm 6.2 to 7.2 lose.
//!
//! A `loop` binds its inputs to its body's parameters in the order in which they were added.
//! MIGraphX does not save that order: on loading it takes that of the instructions, which starts
//! out as the reverse and which compiling shuffles. So we note the order, and list the parameters
//! in it whenever we save.

use std::collections::BTreeMap;

use super::form::Form;

/// The names of the parameters of each loop's body.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LoopOrder(BTreeMap<String, Vec<String>>);

impl LoopOrder {
    /// The order that MIGraphX gives the program on loading it.
    pub(crate) fn as_listed(form: &Form<'_>) -> Self {
        let loops = form
            .instructions()
            .filter(|each| matches!(each.operator(), "loop" | "gpu::loop"));
        let order = |body: &str| {
            let names = form.module(body).iter().filter_map(|each| each.parameter());
            (body.to_owned(), names.map(str::to_owned).collect())
        };
        Self(loops.flat_map(|each| each.modules()).map(order).collect())
    }

    /// The order in a program that was built or parsed and has not changed since, where each new
    /// parameter went to the front.
    pub(crate) fn as_added(form: &Form<'_>) -> Self {
        let mut order = Self::as_listed(form);
        order.0.values_mut().for_each(|names| names.reverse());
        order
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts each body's parameters first, and in this order.
    pub(crate) fn apply(&self, form: &mut Form<'_>) {
        for (name, instructions) in &mut form.modules {
            if let Some(order) = self.0.get(*name) {
                let place = |name| order.iter().position(|other| other == name);
                instructions
                    .sort_by_key(|each| each.parameter().and_then(place).unwrap_or(usize::MAX));
            }
        }
    }
}
