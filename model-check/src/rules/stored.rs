//! The stored form of rules, which docs/guide/migraphx-files.md describes and later releases must
//! read.

use std::ops::RangeInclusive;

use rmpv::Value;

use super::{Demand, InputRules, List, Rule, SliceBounds};
use crate::fault::{Result, fault};

const SLICE_KEYS: [&str; 4] = ["starts", "ends", "axes", "lengths"];

#[doc(hidden)]
impl InputRules {
    /// The rules as a MessagePack value.
    pub fn encode(&self) -> Value {
        self.0.iter().map(encode).collect()
    }

    /// Reads what [`encode`](Self::encode) wrote, in this release or an earlier one.
    pub fn decode(list: &Value) -> Result<Self> {
        let rule = |rule| {
            decode(rule).ok_or_else(|| {
                fault!(
                    File,
                    "a rule of an input is damaged, or is from a newer release"
                )
            })
        };
        items(list).map(rule).collect::<Result<_>>().map(Self)
    }
}

fn encode(rule: &Rule) -> Value {
    let integers = |values: &[i64]| values.iter().copied().collect::<Value>();
    let pair = |range: &RangeInclusive<i64>| integers(&[*range.start(), *range.end()]);
    let list = |list: &List| match list {
        List::Constant(values) => integers(values),
        List::Input(name) => name.as_str().into(),
    };
    let demand = match &rule.demand {
        Demand::Within(ranges) => ("within", ranges.iter().map(pair).collect()),
        Demand::Excludes(value) => ("excludes", Value::from(*value)),
        Demand::DividesSafely(dividend) => ("divides", dividend.as_str().into()),
        Demand::Lengths(most) => ("lengths", Value::from(*most)),
        Demand::Slices(bounds) => {
            let lists = bounds.0.iter().map(list);
            ("slices", map(SLICE_KEYS.into_iter().zip(lists)))
        }
        Demand::Sums(width, range) => {
            let fields = [("width", Value::from(*width)), ("within", pair(range))];
            ("sums", map(fields))
        }
        Demand::ZeroUnless(other) => ("zero_unless", other.as_str().into()),
    };
    let (input, role) = (rule.input.as_str().into(), rule.role.as_str().into());
    map([("input", input), ("role", role), demand])
}

fn decode(rule: &Value) -> Option<Rule> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let integers = |list| items(list).map(Value::as_i64).collect::<Option<Vec<_>>>();
    let range = |pair| match integers(pair)?[..] {
        [low, high] => Some(low..=high),
        _ => None,
    };
    let list = |list| match text(list) {
        Some(name) => Some(List::Input(name)),
        None => integers(list)
            .filter(|_| list.is_array())
            .map(List::Constant),
    };
    let demand = rule.as_map()?.iter().find_map(|(key, value)| {
        Some(match key.as_str()? {
            "within" => Demand::Within(items(value).map(range).collect::<Option<_>>()?),
            "excludes" => Demand::Excludes(value.as_i64()?),
            "divides" => Demand::DividesSafely(text(value)?),
            "lengths" => Demand::Lengths(value.as_i64()?),
            "slices" => {
                let [starts, ends, axes, lengths] = SLICE_KEYS.map(|key| list(&value[key]));
                Demand::Slices(Box::new(SliceBounds([starts?, ends?, axes?, lengths?])))
            }
            "sums" => Demand::Sums(value["width"].as_u64()? as usize, range(&value["within"])?),
            "zero_unless" => Demand::ZeroUnless(text(value)?),
            _ => return None,
        })
    })?;
    Some(Rule {
        input: text(&rule["input"])?,
        demand,
        role: text(&rule["role"])?,
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn map(fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let fields = fields.into_iter().map(|(key, value)| (key.into(), value));
    Value::Map(fields.collect())
}
