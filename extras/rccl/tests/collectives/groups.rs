//! One thread that drives several ranks, and groups that do not end well.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rccl::{Communicator, ErrorKind, Reduction, Result};
use testkit::{Trial, softgpu};

use crate::guards::refused;
use crate::model::{COLLECTIVES, Collective, Mode, Problem};
use crate::worlds::{alone, pair, streams, turn};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["groups" =>
        one_thread_drives_two_ranks, four_ranks_all_reduce, ranks_swap, an_unfinished_group_makes_no_call,
        small_sums_are_always_exact,
    ]
}

/// Runs all of `collectives` on all `ranks` in one group.
pub(crate) fn check_together(
    ranks: &[Communicator],
    collectives: &[Collective],
    mode: Mode,
) -> Result<()> {
    let mut problems = Vec::new();
    for &collective in collectives {
        for rank in ranks {
            problems.push((rank, Problem::<i32>::new(rank, collective, 1031, mode)?));
        }
    }
    rccl::group(|group| {
        problems
            .iter_mut()
            .try_for_each(|(rank, problem)| problem.add_to(group, rank))
    })?;
    problems
        .iter()
        .try_for_each(|(rank, problem)| problem.verify(rank))
}

pub(crate) fn check_sum(ranks: &[Communicator]) -> Result<()> {
    check_together(
        ranks,
        &[Collective::AllReduce(Reduction::Sum)],
        Mode::default(),
    )
}

fn one_thread_drives_two_ranks() -> Result<()> {
    pair(|ranks| {
        check_together(ranks, &COLLECTIVES, Mode::default())?;
        let in_place = Mode {
            in_place: true,
            ..Mode::default()
        };
        check_together(ranks, &[COLLECTIVES, COLLECTIVES].concat(), in_place)
    })
}

fn four_ranks_all_reduce() {
    let _turn = turn();
    streams(1);
    if !softgpu::is_in_use() {
        streams(4);
    }
    let settings = [&softgpu::delayed("4")[..], &[(softgpu::DEVICES, "4")]].concat();
    testkit::isolated(&settings, || {
        check_sum(&Communicator::all(&streams(4), &Default::default()).unwrap()).unwrap()
    });
}

fn ranks_swap() -> Result<()> {
    pair(|ranks| {
        let own = |rank: usize| ranks[rank].stream().upload(&[rank as u8 + 1; 3]);
        let (sent, mut received) = ([own(0)?, own(1)?], [own(0)?, own(1)?]);
        rccl::group(|group| {
            for ((rank, sent), received) in ranks.iter().zip(&sent).zip(&mut received) {
                group.receive(rank, received, 1 - rank.rank())?;
                group.send(rank, sent, 1 - rank.rank())?;
            }
            Ok(())
        })?;
        assert_eq!(ranks[0].stream().download(&received[0])?, [2; 3]);
        assert_eq!(ranks[1].stream().download(&received[1])?, [1; 3]);
        Ok(())
    })
}

fn an_unfinished_group_makes_no_call() -> Result<()> {
    alone(|on| {
        let (source, mut target) = (on.stream().upload(&[7])?, on.stream().zeros::<i32>(1)?);
        let early = rccl::group(|group| {
            group.all_gather(on, &source, &mut target)?;
            group.send(on, &source, 1)
        });
        refused(ErrorKind::InvalidValue, early);
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            rccl::group(|group| -> Result<()> {
                group.all_gather(on, &source, &mut target)?;
                std::panic::resume_unwind(Box::new(()))
            })
        }));
        assert!(panicked.is_err());
        assert_eq!(on.stream().download(&target)?, [0]);
        // RCCL would hold this call back if it were left inside a group.
        on.all_gather(&source, &mut target)?;
        assert_eq!(on.stream().download(&target)?, [7]);
        Ok(())
    })
}

/// Small sums keep data and a flag in one word, which must never be seen torn.
fn small_sums_are_always_exact() -> Result<()> {
    const LEN: usize = 64;
    let rounds: usize = std::env::var("RCCL_TEST_ROUNDS").map_or(200, |text| text.parse().unwrap());
    pair(|ranks| {
        let values =
            |factor: u32| Vec::from_iter((0..(rounds * LEN) as u32).map(|index| factor * index));
        let mut sums = [
            ranks[0].stream().upload(&values(1))?,
            ranks[1].stream().upload(&values(1000))?,
        ];
        for start in (0..rounds * LEN).step_by(LEN) {
            rccl::group(|group| {
                ranks.iter().zip(&mut sums).try_for_each(|(rank, sums)| {
                    group.all_reduce_in_place(
                        rank,
                        sums.slice_mut(start..start + LEN)?,
                        Reduction::Sum,
                    )
                })
            })?;
        }
        for (rank, sums) in ranks.iter().zip(&sums) {
            assert!(rank.stream().download(sums)? == values(1001));
        }
        Ok(())
    })
}
