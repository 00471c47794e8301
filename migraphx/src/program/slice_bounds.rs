//! The rule for slices whose bounds arrive as inputs. MIGraphX gives one that ends before it starts
//! a length below zero.

use rmpv::Value;

use crate::error::Result;
use crate::ffi::mxr::Node;

/// Integers that are known now, or that an input supplies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum List {
    Constant(Vec<i64>),
    Input(String),
}

/// The starts, the ends and the axes of a slice, and the lengths of the tensor that it cuts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SliceBounds(pub(crate) [List; 4]);

impl SliceBounds {
    /// `read` gives the elements of an input, if the host can see them.
    pub(crate) fn check(&self, read: impl Fn(&str) -> Option<Vec<i64>>) -> Result<(), String> {
        let lists = self.0.each_ref().map(|list| match list {
            List::Constant(values) => Some(values.clone()),
            List::Input(name) => read(name),
        });
        let [Some(starts), Some(ends), Some(axes), Some(lengths)] = lists else {
            return Ok(());
        };
        let rank = lengths.len() as i64;
        for ((start, end), axis) in starts.into_iter().zip(ends).zip(axes) {
            if !(-rank..rank).contains(&axis) {
                return Err(format!("the axis {axis} is outside the {rank} dimensions"));
            }
            let length = lengths[axis.rem_euclid(rank) as usize].max(0);
            let place =
                |index: i64| if index < 0 { index + length } else { index }.clamp(0, length);
            if place(start) > place(end) {
                return Err(format!("the slice {start}..{end} ends before it starts"));
            }
        }
        Ok(())
    }

    /// The value for an element of the input `name` that makes the slice as wide as it can be.
    pub(crate) fn repair(&self, name: &str, position: usize, value: i64) -> i64 {
        let widest = [0, i32::MAX.into(), position as i64];
        let supplies = |list: &List| matches!(list, List::Input(input) if input == name);
        self.0
            .iter()
            .zip(widest)
            .find(|(list, _)| supplies(list))
            .map_or(value, |(_, widest)| widest)
    }

    pub(crate) fn encode(&self) -> Value {
        let encode = |list: &List| match list {
            List::Constant(values) => values.iter().copied().map(Value::from).collect(),
            List::Input(name) => Value::from(name.as_str()),
        };
        Value::Map(
            KEYS.iter()
                .zip(&self.0)
                .map(|(&key, list)| (key.into(), encode(list)))
                .collect(),
        )
    }

    pub(crate) fn decode(node: Node<'_>) -> Result<Self> {
        let [starts, ends, axes, lengths] = KEYS.map(|key| {
            let list = node.field(key)?;
            match list.text() {
                Ok(name) => Ok(List::Input(name.to_owned())),
                Err(_) => list
                    .items()
                    .map(Node::signed)
                    .collect::<Result<_>>()
                    .map(List::Constant),
            }
        });
        Ok(Self([starts?, ends?, axes?, lengths?]))
    }
}

const KEYS: [&str; 4] = ["starts", "ends", "axes", "lengths"];
