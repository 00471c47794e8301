//! The builder's ledger and the rules for inputs by themselves, with no MIGraphX.

use std::fmt;

use model_check::builder::{Ledger, MAIN, Operator, Shape};
use model_check::rules::{InputRules, Tensor};
use model_check::{Element, FaultKind, Result};

/// A list of this many `i64`.
#[derive(Clone, Debug, PartialEq)]
struct List(usize);

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i64[{}]", self.0)
    }
}

impl Shape for List {
    fn element(&self) -> Option<Element> {
        Some(Element::I64)
    }

    fn dimensions(&self) -> Vec<[usize; 2]> {
        vec![[self.0; 2]]
    }

    fn is_dynamic(&self) -> bool {
        false
    }

    fn is_standard(&self) -> bool {
        true
    }

    fn bytes(&self) -> usize {
        8 * self.0
    }

    fn members(&self) -> &[Self] {
        &[]
    }

    fn admits(&self, given: &Self) -> bool {
        self == given
    }
}

struct Integers(Vec<i64>);

impl Tensor for Integers {
    type Error = ();

    fn element(&self) -> Option<Element> {
        Some(Element::I64)
    }

    fn integers(&self) -> impl Iterator<Item = i64> {
        self.0.iter().copied()
    }

    fn is_zero(&self) -> bool {
        self.integers().all(|value| value == 0)
    }

    fn map_integers(&mut self, mut map: impl FnMut(usize, i64) -> i64) -> Result<(), ()> {
        self.0 = self
            .integers()
            .enumerate()
            .map(|(place, value)| map(place, value))
            .collect();
        Ok(())
    }
}

/// The rules of a program that applies an operator to its inputs `table` and `ids`.
fn rules_of(name: &str) -> Result<InputRules> {
    let mut ledger = Ledger::default();
    ledger.add_parameter(MAIN, "table", List(3));
    ledger.add_parameter(MAIN, "ids", List(2));
    let mut pending = ledger.check_scope(MAIN, &[0, 1], &[])?;
    ledger.check_operator(
        &mut pending,
        &Operator::new(name, Vec::new(), false),
        |_| None,
    )?;
    ledger.add_instruction(pending, name, List(2));
    ledger.add_return(ledger.check_return(MAIN, &[2])?);
    ledger.finish()
}

fn check(rules: &InputRules, ids: &Integers) -> Result<()> {
    rules.check(|name| (name == "ids").then_some(ids))
}

#[test]
fn an_input_that_is_an_index_gets_a_rule() {
    let (rules, mut ids) = (rules_of("gather").unwrap(), Integers(vec![-3, 3]));
    let fault = check(&rules, &ids).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Input);
    assert_eq!(
        fault.to_string(),
        "input `ids`: element 1 is 3, but as an index of `gather` it must lie in -3..=2"
    );
    rules.repair("ids", &mut ids).unwrap();
    check(&rules, &ids).unwrap();
}

/// The first two come with MIGraphX 7.2, and write or read wherever an input points.
#[test]
fn operators_that_are_not_on_the_list_are_refused() {
    for name in [
        "concat_past_present",
        "gqa_rotary_embedding",
        "group",
        "hip::copy",
    ] {
        let fault = rules_of(name).unwrap_err();
        assert_eq!(fault.kind(), FaultKind::Program);
        assert!(
            fault.to_string().contains("add_instruction_unchecked"),
            "{fault}"
        );
    }
    assert!(rules_of("add").unwrap().is_empty());
}

/// These bytes must never change.
const STORED: &[u8] = b"\x92\
    \x83\xa5input\xa3ids\xa4role\xa1r\xa4sums\x82\xa5width\x02\xa6within\x92\x01\x02\
    \x83\xa5input\xa3ids\xa4role\xa1r\xabzero_unless\xa1x";

#[test]
fn sums_and_zeros_keep_their_stored_form() {
    let stored = rmpv::decode::read_value(&mut &*STORED).unwrap();
    let rules = InputRules::decode(&stored).unwrap();
    assert_eq!(rules.encode(), stored);
    let both = Integers(vec![1, 0]);
    let fault = rules.check(|_| Some(&both)).unwrap_err();
    assert!(fault.to_string().contains("must be zero"), "{fault}");
    check(&rules, &Integers(vec![1, 0, 1, 1])).unwrap();
    check(&rules, &Integers(vec![1, 0, 0, 0])).unwrap_err();
    let damaged = rmpv::Value::Array(vec!["rule".into()]);
    assert_eq!(
        InputRules::decode(&damaged).unwrap_err().kind(),
        FaultKind::File
    );
}

#[test]
fn the_rules_of_a_slice_survive_being_stored() {
    let mut ledger = Ledger::default();
    for name in ["x", "starts", "ends", "ids"] {
        ledger.add_parameter(MAIN, name, List(2));
    }
    let mut pending = ledger.check_scope(MAIN, &[0, 1, 2, 3], &[]).unwrap();
    let slice = Operator::new("slice", Vec::new(), false);
    ledger
        .check_operator(&mut pending, &slice, |_| None)
        .unwrap();
    ledger.add_instruction(pending, "slice", List(2));
    ledger.add_return(ledger.check_return(MAIN, &[4]).unwrap());
    let rules = InputRules::decode(&ledger.finish().unwrap().encode()).unwrap();
    let fault = check(&rules, &Integers(vec![0, -1])).unwrap_err();
    assert!(fault.to_string().contains("names an axis twice"), "{fault}");
}
