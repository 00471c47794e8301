//! One node with what is known of its operands, and the ways to make demands of them.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::proto::{Attribute, Node, Tensor};
use super::store::Store;
use super::value::{Data, MAX_FOLDED, Value};
use crate::axes;
use crate::element::Element;
use crate::fault::{Fault, Result, ensure, fault};
use crate::limits::{self, MAX_GENERATED, MAX_RANK, all_within};
use crate::operators::site::{Known, Origin, Role, Site};
use crate::protobuf::edit::Edit;
use crate::rules::{Breach, Demand, InputRules};

/// What the check of a model gathers as it goes from node to node.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) rules: InputRules,
    pub(crate) edits: Vec<Edit>,
    pub(crate) warnings: Vec<String>,
}

/// The value of a checked tensor. Its data is read only if it is small enough to be a setting.
pub(crate) fn constant<'m>(store: &mut Store, tensor: &'m Tensor) -> Result<Value<'m>> {
    let element = Element::new(tensor.element.into())?;
    let count = limits::elements(&tensor.dims)?;
    let float = |bits: i64| match element {
        Element::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    };
    let data = match element {
        _ if count == 0 => Data::from_ints([]),
        Element::F32 | Element::F64 if count <= MAX_RANK as i64 => Data::Floats(
            store
                .words(tensor, element)?
                .into_iter()
                .map(float)
                .collect(),
        ),
        _ if !element.is_integer() => Data::Unknown,
        _ if count <= MAX_FOLDED => Data::from_ints(store.words(tensor, element)?),
        _ => Data::Stored(tensor, element),
    };
    Ok(Value {
        hollow: count == 0,
        ..Value::new(element, &tensor.dims, data)
    })
}

pub(crate) struct Call<'c, 'm> {
    pub(crate) node: &'m Node,
    /// One for each of the node's inputs. One that is left out is unknown.
    pub(crate) args: &'c [Value<'m>],
    pub(crate) store: &'c mut Store<'m>,
    pub(crate) findings: &'c mut Findings,
}

impl<'c, 'm> Call<'c, 'm> {
    pub(crate) fn operator(&self) -> &'m str {
        &self.node.operator
    }

    /// An optional operand, if it is given.
    pub(crate) fn optional(&self, index: usize) -> Option<&'c Value<'m>> {
        self.args
            .get(index)
            .filter(|_| !self.node.inputs[index].is_empty())
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> Result<i64> {
        let Some(attribute) = self.node.attribute(name) else {
            return Ok(default);
        };
        ensure!(
            matches!(attribute.kind, 0 | Attribute::INT),
            "its attribute {name} is not an integer"
        );
        Ok(attribute.int)
    }

    pub(crate) fn int_within(
        &self,
        name: &str,
        default: i64,
        range: RangeInclusive<i64>,
    ) -> Result<i64> {
        let value = self.int(name, default)?;
        all_within(name, &[value], range)?;
        Ok(value)
    }

    pub(crate) fn ints(&self, name: &str) -> Result<Option<&'m [i64]>> {
        let Some(attribute) = self.node.attribute(name) else {
            return Ok(None);
        };
        ensure!(
            matches!(attribute.kind, 0 | Attribute::INTS),
            "its attribute {name} is not a list of integers"
        );
        Ok(Some(&attribute.ints))
    }

    /// Whether a number, or any number of a list, is given and is not 0.
    pub(crate) fn is_set(&self, name: &str) -> bool {
        let is_set = |each: &Attribute| each.int != 0 || each.ints.iter().any(|&item| item != 0);
        self.node.attribute(name).is_some_and(is_set)
    }

    pub(crate) fn text(&self, name: &str) -> Cow<'m, str> {
        self.node.attribute(name).map_or("".into(), |attribute| {
            String::from_utf8_lossy(&attribute.text)
        })
    }

    /// A list that newer opsets pass as operand `index`, and older ones as the attribute `name`.
    /// Given in neither way, it is empty.
    pub(crate) fn list(&self, index: usize, name: &str) -> Result<Value<'m>> {
        if let Some(operand) = self.optional(index) {
            let count = operand.elements().unwrap_or(0);
            ensure!(
                count <= MAX_FOLDED,
                "its {count} {name} are more than the limit of {MAX_FOLDED}"
            );
            return Ok(operand.clone());
        }
        Ok(Value::list(self.ints(name)?.unwrap_or_default()))
    }

    /// The dimension of `value` that the attribute `axis` names, if the rank is known.
    pub(crate) fn axis(&self, value: &Value, default: i64) -> Result<Option<usize>> {
        let axis = self.int("axis", default)?;
        value
            .rank()
            .map(|rank| axes::position(axis, rank.max(1)))
            .transpose()
    }

    /// What is known of the elements of `value`, as integers.
    pub(crate) fn know(&mut self, value: &Value) -> Result<Known> {
        Ok(match value.data {
            Data::Stored(tensor, element) => Known::constant(self.store.words(tensor, element)?),
            // Extremes say nothing of what lies between them, but are themselves elements.
            Data::Extremes(least, greatest) => Known {
                in_order: false,
                ..Known::constant(vec![least, greatest])
            },
            Data::Input(ref trace, in_order) => Known {
                origin: Origin::Input(trace.clone()),
                in_order,
            },
            _ => value.truncated().map(Known::constant).unwrap_or_default(),
        })
    }

    /// Tests a constant now and an input before each run. What is unknown passes.
    pub(crate) fn demand_within(
        &mut self,
        role: &str,
        value: &Value,
        range: RangeInclusive<i64>,
    ) -> Result<()> {
        let known = self.know(value)?;
        self.settle(known, Role(role, role), Demand::within(range))
    }
}

impl Site for Call<'_, '_> {
    fn lens(&self, operand: usize) -> Option<Vec<i64>> {
        Some(self.optional(operand)?.lens_or_one()?.to_vec())
    }

    fn element(&self, operand: usize) -> Option<Element> {
        self.optional(operand)?.element
    }

    fn known(&mut self, operand: usize) -> Result<Known> {
        self.optional(operand)
            .map_or(Ok(Known::default()), |value| self.know(value))
    }

    fn phrase(&self, role: Role) -> String {
        format!("the {} of {}", role.0, self.node)
    }

    /// The place is left out, since only some of the elements may be known.
    fn refusal(&self, Role(role, _): Role, breach: &Breach) -> Fault {
        match &breach.need {
            Ok(range) => limits::outside(role, breach.value, range),
            Err(need) => fault!("its {role} has the value {}, and {need}", breach.value),
        }
    }

    fn rules(&mut self) -> &mut InputRules {
        &mut self.findings.rules
    }
}

/// Refuses a tensor that is too large for MIGraphX to fill in while it parses.
pub(crate) fn check_generated(lens: &[i64]) -> Result<()> {
    let count = limits::elements(lens)?;
    ensure!(
        count <= MAX_GENERATED,
        "it generates {count} elements, more than the limit of {MAX_GENERATED}"
    );
    Ok(())
}

/// Refuses a list of more dimensions than a tensor may have.
pub(crate) fn check_rank(shape: &Value) -> Result<()> {
    let rank = shape.elements().unwrap_or(0);
    ensure!(
        rank <= MAX_RANK as i64,
        "{rank} dimensions are more than the limit of {MAX_RANK}"
    );
    Ok(())
}

/// For the operators that touch a first element without looking whether there is one.
pub(crate) fn refuse_empty(value: &Value) -> Result<()> {
    ensure!(
        value.elements() != Some(0),
        "MIGraphX does not support an empty tensor here"
    );
    Ok(())
}
