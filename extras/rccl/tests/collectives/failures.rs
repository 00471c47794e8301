//! Peers that never come, or die. Each case has a process of its own, which must exit by itself.

use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use rccl::{Communicator, ErrorKind, Reduction, Result, UniqueId};
use testkit::Trial;

use crate::groups::check_sum;
use crate::guards::refused;
use crate::model::every_collective;
use crate::worlds::{Peer, limited, scenarios, streams, turn};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["failures" =>
        a_peer_never_comes, a_peer_is_killed, a_peer_is_killed_before_its_first_send, a_peer_is_killed_before_a_split,
        an_abort_frees_the_stream, a_neighbour_is_dropped_before_its_call,
    ]
}

const LIMIT: Duration = Duration::from_secs(1);

fn isolated(devices: usize, body: impl FnOnce() -> Result<()>) {
    let _turn = turn();
    streams(devices);
    testkit::isolated(&[], || body().unwrap());
}

fn a_peer_never_comes() {
    isolated(1, || {
        // The library is loaded first, which can take longer than the limit.
        let sound = Communicator::all(&streams(1), &Default::default())?;
        let (streams, start) = (streams(1), Instant::now());
        let joined = Communicator::join(&streams[0], UniqueId::new()?, 0, 2, &limited(LIMIT));
        let message = refused(ErrorKind::Timeout, joined);
        assert!(
            message.contains("in 1s") && start.elapsed() >= LIMIT,
            "{message}"
        );
        check_sum(&sound)
    });
}

/// Gives the error of `lonely`, which rank 0 runs after rank 1 is killed, and checks that it lasts.
fn after_the_kill(warm_up: bool, lonely: impl FnOnce(&Communicator) -> Result<()>) -> Result<()> {
    let (mut peer, own) = Peer::start()?;
    if warm_up {
        peer.run(&own, scenarios![every_collective][0])?;
    }
    own.set_timeout(LIMIT)?;
    peer.process.kill().unwrap();
    peer.process.wait().unwrap();
    let start = Instant::now();
    let error = lonely(&own).unwrap_err();
    eprintln!("after {:.1?}: {error}", start.elapsed());
    assert!(
        matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Peer),
        "{error}"
    );
    let mut data = own.stream().upload(&[1u8])?;
    assert_eq!(
        refused(error.kind(), own.broadcast_in_place(&mut data, 0)),
        error.to_string()
    );
    assert_eq!(own.stream().download(&data)?, [1]);
    Ok(())
}

fn a_peer_is_killed() {
    isolated(2, || {
        after_the_kill(true, |on| {
            let (mut data, start) = (on.stream().zeros::<f32>(100)?, Instant::now());
            on.all_reduce_in_place(&mut data, Reduction::Sum)?;
            let completion = on.completion()?;
            // More calls than any queue has room for.
            let flood =
                (0..100_000).try_for_each(|_| on.all_reduce_in_place(&mut data, Reduction::Sum));
            assert!(flood.is_err());
            eprintln!("the calls failed after {:.1?}", start.elapsed());
            // A wait that knows nothing of the communicator ends too. Each queued kernel first spins
            // for a while, which takes the software GPU a second.
            on.stream().synchronize()?;
            block_on(completion)
        })
    });
}

/// Two ranks connect for sends only when they first need to, so here the call itself waits.
fn a_peer_is_killed_before_its_first_send() {
    isolated(2, || {
        after_the_kill(false, |on| {
            let mut data = on.stream().zeros::<f32>(100)?;
            on.receive(&mut data, 1)?;
            on.synchronize()
        })
    });
}

fn a_peer_is_killed_before_a_split() {
    isolated(2, || {
        after_the_kill(false, |on| {
            Communicator::split(std::slice::from_ref(on), |_| (Some(0), 0)).map(drop)
        })
    });
}

fn an_abort_frees_the_stream() {
    isolated(2, || {
        let [first, second] = Communicator::all(&streams(2), &Default::default())?
            .try_into()
            .unwrap();
        let (stream, mut data) = (first.stream().clone(), first.stream().zeros::<f32>(100)?);
        first.all_reduce_in_place(&mut data, Reduction::Sum)?;
        first.abort();
        stream.synchronize()?;
        refused(ErrorKind::Peer, second.synchronize());
        Ok(())
    });
}

fn a_neighbour_is_dropped_before_its_call() {
    isolated(2, || {
        let [first, second] = Communicator::all(&streams(2), &Default::default())?
            .try_into()
            .unwrap();
        let mut data = first.stream().zeros::<f32>(100)?;
        first.all_reduce_in_place(&mut data, Reduction::Sum)?;
        drop(second);
        refused(ErrorKind::Peer, first.synchronize());
        drop(first);
        Ok(())
    });
}
