//! What is refused before RCCL sees it, and that the communicator works afterwards.

use std::fmt::Debug;
use std::time::Duration;

use rccl::ErrorKind::*;
use rccl::Reduction::{Max, Sum};
use rccl::{Communicator, ErrorKind, Result, UniqueId};
use testkit::Trial;

use crate::groups::check_sum;
use crate::worlds::{PATIENCE, alone, limited, on_threads, pair, streams, turn};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["guards" =>
        lengths_and_ranks, lengths_follow_the_number_of_ranks, a_send_to_oneself_needs_its_receive, bad_sets,
        a_group_must_agree, threads_must_agree, neighbours_are_not_captured, a_dropped_neighbour_is_noticed,
        a_process_s_ranks_come_together, raw_handles,
    ]
}

#[track_caller]
pub(crate) fn refused<T: Debug>(kind: ErrorKind, result: Result<T>) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

fn lengths_and_ranks() -> Result<()> {
    alone(|on| {
        let (two, mut three) = (on.stream().zeros::<f32>(2)?, on.stream().zeros::<f32>(3)?);
        assert_eq!(
            refused(LengthMismatch, on.all_reduce(&two, &mut three, Sum)),
            "all_reduce: the target has 3 elements, not 2"
        );
        refused(LengthMismatch, on.reduce(&two, &mut three, Sum, 0));
        refused(LengthMismatch, on.broadcast(&two, &mut three, 0));
        refused(LengthMismatch, on.all_gather(&two, &mut three));
        refused(LengthMismatch, on.reduce_scatter(&two, &mut three, Sum));
        refused(LengthMismatch, on.all_to_all(&two, &mut three));
        refused(InvalidValue, on.reduce_in_place(&mut three, Sum, 1));
        refused(InvalidValue, on.broadcast_in_place(&mut three, 1 << 32));
        refused(InvalidValue, on.send(&two, 1));
        refused(InvalidValue, on.receive(&mut three, 1));
        check_sum(std::slice::from_ref(on))
    })
}

fn lengths_follow_the_number_of_ranks() -> Result<()> {
    pair(|ranks| {
        let on = &ranks[0];
        let (three, mut other) = (on.stream().zeros::<u8>(3)?, on.stream().zeros::<u8>(3)?);
        refused(LengthMismatch, on.all_gather(&three, &mut other));
        refused(LengthMismatch, on.reduce_scatter(&three, &mut other, Sum));
        refused(LengthMismatch, on.all_to_all(&three, &mut other));
        refused(LengthMismatch, on.all_gather_in_place(&mut other));
        refused(LengthMismatch, on.reduce_scatter_in_place(&mut other, Sum));
        refused(LengthMismatch, on.all_to_all_in_place(&mut other));
        refused(
            DeviceMismatch,
            ranks[1].all_reduce_in_place(&mut other, Sum),
        );
        check_sum(ranks)
    })
}

fn a_send_to_oneself_needs_its_receive() -> Result<()> {
    alone(|on| {
        let (two, mut three) = (on.stream().zeros::<f32>(2)?, on.stream().zeros::<f32>(3)?);
        refused(Disagreement, on.send(&two, 0));
        refused(
            Disagreement,
            rccl::group(|group| {
                group
                    .send(on, &two, 0)
                    .and(group.receive(on, &mut three, 0))
            }),
        );
        rccl::group(|group| {
            group
                .send(on, &two, 0)
                .and(group.receive(on, three.slice_mut(..2)?, 0))
        })?;
        on.synchronize()
    })
}

fn bad_sets() -> Result<()> {
    let (_turn, stream, id) = (turn(), streams(1).remove(0), UniqueId::new()?);
    refused(InvalidValue, Communicator::all(&[], &Default::default()));
    refused(
        InvalidValue,
        Communicator::all(&[stream.clone(), stream.clone()], &Default::default()),
    );
    refused(
        InvalidValue,
        Communicator::join(&stream, id, 1, 1, &Default::default()),
    );
    refused(
        TooLarge,
        Communicator::join(&stream, id, 0, 1 << 32, &Default::default()),
    );
    let capture = stream.begin_capture()?;
    refused(
        Capture,
        Communicator::join(&stream, id, 0, 1, &Default::default()),
    );
    capture.finish()?;

    let blocking = Communicator::join(
        &stream,
        UniqueId::from_bytes(id.to_bytes()),
        0,
        1,
        &Default::default(),
    )?;
    let watched = Communicator::all(&[stream], &limited(PATIENCE))?.remove(0);
    refused(InvalidValue, blocking.set_timeout(PATIENCE));
    let ranks = [blocking, watched];
    refused(InvalidValue, check_sum(&ranks));
    ranks.chunks(1).try_for_each(check_sum)
}

fn a_group_must_agree() -> Result<()> {
    pair(|ranks| {
        let [first, second] = &*ranks else {
            unreachable!()
        };
        let (mut a, mut b) = (
            first.stream().zeros::<u32>(4)?,
            second.stream().zeros::<u32>(4)?,
        );
        let mut extra = second.stream().zeros::<u32>(4)?;
        macro_rules! disagreeing {
            ($($call:ident $arguments:tt),+) => {
                refused(Disagreement, rccl::group(|group| {
                    $(group.$call $arguments?;)+
                    Ok(())
                }))
            };
        }
        assert_eq!(
            disagreeing!(
                all_reduce_in_place(first, &mut a, Sum),
                all_reduce_in_place(second, b.slice_mut(..3)?, Sum)
            ),
            "this is AllReduce(Sum) of 3 u32 in a group of 1, \
             but rank 0 calls AllReduce(Sum) of 4 u32 in a group of 1"
        );
        disagreeing!(
            all_reduce_in_place(first, &mut a, Sum),
            all_reduce_in_place(second, &mut b, Max)
        );
        disagreeing!(
            broadcast_in_place(first, &mut a, 0),
            broadcast_in_place(second, &mut b, 1)
        );
        disagreeing!(
            broadcast_in_place(first, &mut a, 0),
            broadcast_in_place(second, b.slice_mut(..)?.cast::<f32>()?, 0)
        );
        disagreeing!(send(first, &a, 1), receive(second, b.slice_mut(..3)?, 0));
        disagreeing!(
            all_gather_in_place(first, &mut a),
            all_gather_in_place(second, &mut b),
            all_gather_in_place(second, &mut extra)
        );
        check_sum(ranks)
    })
}

/// The later of two ranks is refused, and can try again.
fn threads_must_agree() -> Result<()> {
    let _turn = turn();
    let mut ranks = Communicator::all(&streams(2), &Default::default())?;
    let refusals = std::sync::atomic::AtomicUsize::new(0);
    on_threads(&mut ranks, |on| {
        let mut data = on.stream().upload(&[1u32; 3])?;
        let mut len = 2 + on.rank();
        if let Err(error) = on.all_reduce_in_place(data.slice_mut(..len)?, Sum) {
            assert_eq!(error.kind(), Disagreement, "{error}");
            refusals.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            len = 3 - on.rank();
            on.all_reduce_in_place(data.slice_mut(..len)?, Sum)?;
        }
        assert_eq!(on.stream().download(&data)?, [2, 2, len as u32 - 1]);
        Ok(())
    })?;
    assert_eq!(refusals.into_inner(), 1);
    Ok(())
}

/// Ranks that joined or split one by one could not be held to each other.
fn a_process_s_ranks_come_together() -> Result<()> {
    pair(|ranks| {
        refused(
            InvalidValue,
            Communicator::split(&ranks[..1], |_| (Some(0), 0)),
        );
        check_sum(ranks)
    })?;
    let (_turn, streams, id) = (turn(), streams(2), UniqueId::new()?);
    let join = |rank| {
        Communicator::join(
            &streams[rank],
            id,
            rank,
            2,
            &limited(Duration::from_secs(2)),
        )
    };
    let kinds = std::thread::scope(|scope| {
        let threads = [0, 1].map(|rank| scope.spawn(move || join(rank).unwrap_err().kind()));
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(
        kinds.contains(&InvalidValue) && kinds.contains(&Timeout),
        "{kinds:?}"
    );
    Ok(())
}

fn neighbours_are_not_captured() -> Result<()> {
    pair(|ranks| {
        let mut data = ranks[0].stream().zeros::<f32>(1)?;
        let capture = ranks[0].stream().begin_capture()?;
        refused(Capture, ranks[0].all_reduce_in_place(&mut data, Sum));
        capture.finish()?;
        check_sum(ranks)
    })
}

fn a_dropped_neighbour_is_noticed() -> Result<()> {
    let (_turn, mut ranks) = (turn(), Communicator::all(&streams(2), &Default::default())?);
    ranks.pop();
    let mut data = ranks[0].stream().zeros::<f32>(1)?;
    refused(Peer, ranks[0].all_reduce_in_place(&mut data, Sum));
    refused(Peer, ranks[0].receive(&mut data, 1));
    Ok(())
}

fn raw_handles() -> Result<()> {
    let (_turn, streams) = (turn(), streams(1));
    let raw = Communicator::all(&streams, &Default::default())?
        .remove(0)
        .into_raw()
        .unwrap();
    // SAFETY: the communicator is blocking, has one rank, and has just been given up.
    let again = unsafe { Communicator::from_raw(&streams[0], raw) }?;
    assert_eq!((again.as_raw(), again.rank(), again.size()), (raw, 0, 1));
    check_sum(&[again])
}
