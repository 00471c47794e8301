//! One node with what is known of its operands, and the ways to make demands of them.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::element::Element;
use super::fault::{Result, ensure};
use super::limits::{self, MAX_GENERATED, MAX_RANK};
use super::proto::{Attribute, Node, Tensor};
use super::rules::{self, Deferred, Operand, Test};
use super::store::Store;
use super::value::{Data, MAX_FOLDED, Value};

/// What the check of a model reads and gathers as it goes from node to node.
pub(super) struct Context<'m> {
    pub(super) store: Store<'m>,
    pub(super) rules: Deferred,
}

impl<'m> Context<'m> {
    /// The value of a checked tensor. Its data is read only if it is small enough to be a setting.
    pub(super) fn constant(&mut self, tensor: &'m Tensor) -> Result<Value<'m>> {
        let element = Element::new(tensor.element.into())?;
        let count = limits::elements(&tensor.dims)?;
        let data = match element {
            _ if count == 0 => Data::from_ints([]),
            Element::F32 | Element::F64 if count <= MAX_RANK as i64 => {
                Data::Floats(self.store.floats(tensor, element)?.into())
            }
            _ if !element.is_integer() => Data::Unknown,
            _ if count <= MAX_FOLDED => Data::from_ints(self.store.integers(tensor, element)?),
            _ => Data::Stored(tensor, element),
        };
        Ok(Value {
            hollow: count == 0,
            ..Value::new(element, &tensor.dims, data)
        })
    }
}

pub(super) struct Call<'c, 'm> {
    pub(super) node: &'m Node,
    /// One for each of the node's inputs. One that is left out is unknown.
    pub(super) args: &'c [Value<'m>],
    pub(super) context: &'c mut Context<'m>,
}

impl<'c, 'm> Call<'c, 'm> {
    pub(super) fn operator(&self) -> &'m str {
        &self.node.operator
    }

    /// An optional operand, if it is given.
    pub(super) fn optional(&self, index: usize) -> Option<&'c Value<'m>> {
        self.args
            .get(index)
            .filter(|_| !self.node.inputs[index].is_empty())
    }

    pub(super) fn int(&self, name: &str, default: i64) -> Result<i64> {
        let Some(attribute) = self.node.attribute(name) else {
            return Ok(default);
        };
        ensure!(
            matches!(attribute.kind, 0 | Attribute::INT),
            "its attribute {name} is not an integer"
        );
        Ok(attribute.int)
    }

    pub(super) fn int_within(
        &self,
        name: &str,
        default: i64,
        range: RangeInclusive<i64>,
    ) -> Result<i64> {
        let value = self.int(name, default)?;
        all_within(name, &[value], range)?;
        Ok(value)
    }

    pub(super) fn ints(&self, name: &str) -> Result<Option<&'m [i64]>> {
        let Some(attribute) = self.node.attribute(name) else {
            return Ok(None);
        };
        ensure!(
            matches!(attribute.kind, 0 | Attribute::INTS),
            "its attribute {name} is not a list of integers"
        );
        Ok(Some(&attribute.ints))
    }

    pub(super) fn text(&self, name: &str) -> Cow<'m, str> {
        self.node.attribute(name).map_or("".into(), |attribute| {
            String::from_utf8_lossy(&attribute.text)
        })
    }

    /// A list that newer opsets pass as operand `index`, and older ones as the attribute `name`.
    /// Given in neither way, it is empty.
    pub(super) fn list(&self, index: usize, name: &str) -> Result<Value<'m>> {
        if let Some(operand) = self.optional(index) {
            let count = operand.elements().unwrap_or(0);
            ensure!(
                count <= MAX_FOLDED,
                "its {count} {name} are more than the limit of {MAX_FOLDED}"
            );
            return Ok(operand.clone());
        }
        let values = self.ints(name)?.unwrap_or_default();
        Ok(Value::new(
            Element::I64,
            &[values.len() as i64],
            Data::Ints(values.into()),
        ))
    }

    /// The dimension of `value` that the attribute `axis` names, if the rank is known.
    pub(super) fn axis(&self, value: &Value, default: i64) -> Result<Option<usize>> {
        let axis = self.int("axis", default)?;
        value
            .rank()
            .map(|rank| rules::position(axis, rank.max(1)))
            .transpose()
    }

    /// The elements of `value` in their order, if they are constants or those of an input.
    pub(super) fn operand(&mut self, value: &Value) -> Result<Option<Operand>> {
        Ok(match value.data {
            Data::Stored(tensor, element) => Some(Operand {
                constant: self.context.store.integers(tensor, element)?,
                ..Operand::default()
            }),
            Data::Input {
                name,
                offset,
                in_order: true,
            } => Some(Operand {
                input: Some(name.to_owned()),
                offset,
                ..Operand::default()
            }),
            _ => value.truncated().map(|constant| Operand {
                constant,
                ..Operand::default()
            }),
        })
    }

    /// As [`Self::operand`], for a test of each element by itself.
    pub(super) fn unordered_operand(&mut self, value: &Value) -> Result<Option<Operand>> {
        match value.data {
            Data::Extremes(least, greatest) => Ok(Some([least, greatest][..].into())),
            Data::Input { name, offset, .. } => {
                self.operand(&Value::default().with_data(Data::Input {
                    name,
                    offset,
                    in_order: true,
                }))
            }
            _ => self.operand(value),
        }
    }

    /// Tests constants now and inputs before each run. With an unknown operand there is no test.
    pub(super) fn demand<const N: usize>(
        &mut self,
        role: &str,
        test: Test,
        operands: [Option<Operand>; N],
    ) -> Result<()> {
        let Some(operands) = operands.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        if operands.iter().any(|operand| operand.input.is_some()) {
            self.context
                .rules
                .add(test, operands, format!("the {role} of {}", self.node));
            return Ok(());
        }
        let constants: Vec<_> = operands
            .into_iter()
            .map(|operand| operand.constant.into())
            .collect();
        test.run(&constants)
            .map_err(|fault| fault.within(format_args!("its {role}")))
    }

    pub(super) fn demand_within(
        &mut self,
        role: &str,
        value: &Value,
        range: RangeInclusive<i64>,
    ) -> Result<()> {
        let values = self.unordered_operand(value)?;
        let bound = |bound: &i64| Some([*bound][..].into());
        self.demand(
            role,
            Test::Within,
            [values, bound(range.start()), bound(range.end())],
        )
    }

    /// Demands that `shape` hold the dimensions of a tensor.
    pub(super) fn demand_dimensions(&mut self, shape: &Value) -> Result<()> {
        let rank = shape.elements().unwrap_or(0);
        ensure!(
            rank <= MAX_RANK as i64,
            "{rank} dimensions are more than the limit of {MAX_RANK}"
        );
        let lens = self.operand(shape)?;
        self.demand("shape", Test::Dimensions, [lens])
    }
}

pub(super) fn all_within(name: &str, values: &[i64], range: RangeInclusive<i64>) -> Result<()> {
    let operands = [
        values.into(),
        vec![*range.start()].into(),
        vec![*range.end()].into(),
    ];
    Test::Within
        .run(&operands)
        .map_err(|fault| fault.within(format_args!("its {name}")))
}

/// Refuses a tensor that is too large for MIGraphX to fill in while it parses.
pub(super) fn check_generated(lens: &[i64]) -> Result<()> {
    let count = limits::elements(lens)?;
    ensure!(
        count <= MAX_GENERATED,
        "it generates {count} elements, more than the limit of {MAX_GENERATED}"
    );
    Ok(())
}

/// The dimensions that `axes` name, none of them twice.
pub(super) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    ensure!(
        axes.len() <= MAX_RANK,
        "its {} axes are more than the limit of {MAX_RANK}",
        axes.len()
    );
    let mut positions = Vec::new();
    for &axis in axes {
        let position = rules::position(axis, rank)?;
        ensure!(
            !positions.contains(&position),
            "its axes {axes:?} name a dimension twice"
        );
        positions.push(position);
    }
    Ok(positions)
}

/// For the operators that touch a first element without looking whether there is one.
pub(super) fn refuse_empty(value: &Value) -> Result<()> {
    ensure!(
        value.elements() != Some(0),
        "MIGraphX does not support an empty tensor here"
    );
    Ok(())
}
