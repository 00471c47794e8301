//! What a program needs of the values in its inputs.
//!
//! MIGraphX checks no index and no divisor. The builder and the ONNX checker find the inputs that
//! are used as such, and these rules then follow the program through compiling and saving.

use std::ops::RangeInclusive;

use rmpv::Value;

use crate::error::{Result, bail, ensure};
use crate::ffi::mxr::Node;
use crate::program::slice_bounds::SliceBounds;
use crate::value::{Argument, DataType};

/// A demand on the values of one tensor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Demand {
    /// Element `i` lies in `ranges[i % ranges.len()]`, so coordinates can have a range each.
    Within(Vec<RangeInclusive<i64>>),
    /// No element has this value.
    Excludes(i64),
    /// No element is -1 while the input named holds its type's minimum: that quotient overflows.
    DividesSafely(String),
    /// The elements are the lengths of a tensor that has at most this many elements.
    Lengths(i64),
    /// The slice that this input helps to describe does not end before it starts.
    Slices(Box<SliceBounds>),
}

impl Demand {
    /// Checks `tensor`, which a program uses as `role`, and describes the first element that fails.
    pub(crate) fn check(&self, tensor: &Argument<'_>, role: &str) -> Result<(), String> {
        let mut values = tensor.integers().enumerate();
        let fault = match self {
            Self::Within(ranges) => {
                values
                    .zip(ranges.iter().cycle())
                    .find_map(|((position, value), range)| {
                        (!range.contains(&value))
                            .then(|| (position, value, format!("must lie in {range:?}")))
                    })
            }
            Self::Lengths(most) => {
                let mut count = 1_i64;
                let need = || format!("must not be negative, nor make more than {most} elements");
                values.find_map(|(position, length)| {
                    count = count.saturating_mul(length.max(1));
                    (length < 0 || count > *most).then(|| (position, length, need()))
                })
            }
            // It concerns several inputs, so `InputRules` checks it.
            Self::Slices(_) => None,
            Self::Excludes(excluded) => values
                .find(|(_, value)| value == excluded)
                .map(|(position, value)| (position, value, format!("must not be {value}"))),
            Self::DividesSafely(_) => {
                values
                    .find(|&(_, value)| value == -1)
                    .map(|(position, value)| {
                        (
                            position,
                            value,
                            "must not be -1 while the dividend holds the minimum".to_owned(),
                        )
                    })
            }
        };
        match fault {
            Some((position, value, need)) => Err(format!(
                "element {position} is {value}, but as {role} it {need}"
            )),
            None => Ok(()),
        }
    }

    /// A value that meets the demand, which is `value` if that does.
    fn repair(&self, position: usize, value: i64) -> i64 {
        match self {
            Self::Within(ranges) => match ranges.get(position % ranges.len().max(1)) {
                Some(range) if !range.contains(&value) && !range.is_empty() => {
                    // Start from zero where that is allowed, since the type may be unsigned.
                    let start = if range.contains(&0) {
                        0
                    } else {
                        *range.start()
                    };
                    let width = range.end().abs_diff(start).saturating_add(1);
                    start.saturating_add_unsigned(value.unsigned_abs() % width)
                }
                _ => value,
            },
            Self::Excludes(excluded) if value == *excluded => 1,
            Self::DividesSafely(_) if value == -1 => 1,
            Self::Lengths(_) => 1,
            _ => value,
        }
    }
}

/// The dividend whose quotient by -1 traps. C++ widens the narrower types first.
pub(crate) fn trapping_dividend(data_type: DataType) -> Option<i64> {
    match data_type {
        DataType::I32 => Some(i32::MIN.into()),
        DataType::I64 => Some(i64::MIN),
        _ => None,
    }
}

/// A demand on one input of a program.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    pub(crate) input: String,
    pub(crate) demand: Demand,
    /// What the program uses the input as, such as "an index of `gather`".
    pub(crate) role: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InputRules(Vec<Rule>);

impl FromIterator<Rule> for InputRules {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        Self(rules.into_iter().collect())
    }
}

impl InputRules {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, rule: Rule) {
        if !self.0.contains(&rule) {
            self.0.push(rule);
        }
    }

    /// Checks the inputs, which `find` looks up by name.
    #[inline]
    pub(crate) fn check<'a>(&self, find: impl Fn(&str) -> Option<&'a Argument<'a>>) -> Result<()> {
        let holds_minimum = |dividend: &Argument<'_>| {
            let minimum = trapping_dividend(dividend.shape().data_type());
            dividend.integers().any(|value| Some(value) == minimum)
        };
        for Rule {
            input,
            demand,
            role,
        } in &self.0
        {
            if matches!(demand, Demand::DividesSafely(dividend) if !find(dividend).is_some_and(holds_minimum))
            {
                continue;
            }
            if let Demand::Slices(bounds) = demand
                && let Err(fault) = bounds.check(|name| Some(find(name)?.integers().collect()))
            {
                bail!(InvalidInput, "input `{input}`, as {role}: {fault}");
            }
            if let Some(Err(fault)) = find(input).map(|tensor| demand.check(tensor, role)) {
                bail!(InvalidInput, "input `{input}`: {fault}");
            }
        }
        Ok(())
    }

    /// Changes generated values so that they meet the rules for the input `name`.
    pub(crate) fn repair(&self, name: &str, tensor: &mut Argument<'_>) -> Result<()> {
        if tensor.shape().data_type().is_integral() {
            for rule in &self.0 {
                if let Demand::Slices(bounds) = &rule.demand {
                    tensor.map_integers(|position, value| bounds.repair(name, position, value))?;
                } else if rule.input == name {
                    tensor.map_integers(|position, value| rule.demand.repair(position, value))?;
                }
            }
        }
        Ok(())
    }

    /// The stored form, which docs/guide/migraphx-files.md describes and later releases must read.
    pub(crate) fn encode(&self) -> Value {
        let pair = |range: &RangeInclusive<i64>| {
            Value::Array(vec![(*range.start()).into(), (*range.end()).into()])
        };
        let encode = |rule: &Rule| {
            let (key, demand) = match &rule.demand {
                Demand::Within(ranges) => ("within", ranges.iter().map(pair).collect()),
                Demand::Excludes(value) => ("excludes", Value::from(*value)),
                Demand::DividesSafely(dividend) => ("divides", dividend.as_str().into()),
                Demand::Lengths(most) => ("lengths", Value::from(*most)),
                Demand::Slices(bounds) => ("slices", bounds.encode()),
            };
            let fields = [
                ("input", rule.input.as_str().into()),
                ("role", rule.role.as_str().into()),
                (key, demand),
            ];
            Value::Map(fields.map(|(key, value)| (key.into(), value)).into())
        };
        self.0.iter().map(encode).collect()
    }

    pub(crate) fn decode(list: Node<'_>) -> Result<Self> {
        let range = |pair: Node<'_>| {
            let ends = pair.items().map(Node::signed).collect::<Result<Vec<_>>>()?;
            ensure!(
                ends.len() == 2,
                InvalidFile,
                "a range of an input has {} ends",
                ends.len()
            );
            Ok(ends[0]..=ends[1])
        };
        let decode = |rule: Node<'_>| {
            let demand = if let Some(ranges) = rule.find("within") {
                Demand::Within(ranges.items().map(range).collect::<Result<_>>()?)
            } else if let Some(value) = rule.find("excludes") {
                Demand::Excludes(value.signed()?)
            } else if let Some(most) = rule.find("lengths") {
                Demand::Lengths(most.signed()?)
            } else if let Some(bounds) = rule.find("slices") {
                Demand::Slices(Box::new(SliceBounds::decode(bounds)?))
            } else {
                Demand::DividesSafely(rule.field("divides")?.text()?.to_owned())
            };
            let (input, role) = (
                rule.field("input")?.text()?.into(),
                rule.field("role")?.text()?.into(),
            );
            Ok(Rule {
                input,
                demand,
                role,
            })
        };
        list.items().map(decode).collect::<Result<_>>().map(Self)
    }
}
