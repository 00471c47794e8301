//! Splitting. The cases are ports from RCCL's StandaloneTests.cpp.

use rccl::{Communicator, Reduction, Result};
use testkit::Trial;

use crate::groups::check_sum;
use crate::model::{Collective, Mode, check};
use crate::worlds::{Scenario, pair, scenarios};

pub(crate) fn scenarios() -> Vec<Scenario> {
    scenarios![a_split_reverses_the_ranks]
}

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["splits" => split_comms_rank_check, split_comms_one_color, split_comms_reduce]
}

fn a_split_reverses_the_ranks(on: &Communicator) -> Result<()> {
    let reversed = Communicator::split(std::slice::from_ref(on), |on| {
        (Some(7), -(on.rank() as i32))
    })?;
    let reversed = reversed[0].as_ref().unwrap();
    assert_eq!(reversed.rank(), on.size() - 1 - on.rank());
    check::<i32>(
        reversed,
        Collective::Reduce(Reduction::Sum, 0),
        &[5],
        Mode::default(),
    )
}

/// Compares each rank's new number and size with `expected`, and sums within the new sets.
fn check_split(
    color: fn(usize) -> Option<u32>,
    expected: [Option<(usize, usize)>; 2],
) -> Result<()> {
    pair(|ranks| {
        let parts = Communicator::split(ranks, |on| (color(on.rank()), on.rank() as i32))?;
        let places = parts
            .iter()
            .map(|part| part.as_ref().map(|on| (on.rank(), on.size())));
        assert_eq!(Vec::from_iter(places), expected);
        check_sum(&Vec::from_iter(parts.into_iter().flatten()))
    })
}

fn split_comms_rank_check() -> Result<()> {
    check_split(|rank| Some(rank as u32 % 2), [Some((0, 1)); 2])
}

fn split_comms_one_color() -> Result<()> {
    check_split(|_| Some(0), [Some((0, 2)), Some((1, 2))])
}

fn split_comms_reduce() -> Result<()> {
    check_split(|rank| (rank < 1).then_some(0), [Some((0, 1)), None])
}
