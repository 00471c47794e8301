//! Collectives among other streams' work, futures and graphs.

use futures_lite::future::block_on;
use rccl::hip::{Stream, StreamOptions};
use rccl::{Communicator, Reduction, Result};
use testkit::{Trial, softgpu};

use crate::groups::check_together;
use crate::model::{COLLECTIVES, Collective, Mode, check, every_collective};
use crate::worlds::{Peer, Scenario, on_threads, scenarios, streams, turn};

pub(crate) fn scenarios() -> Vec<Scenario> {
    scenarios![
        other_streams_are_ordered,
        calls_can_be_awaited,
        exchange_in_place_in_a_graph
    ]
}

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["ordering" => delayed_threads, delayed_processes, a_graph_outlives_its_communicator]
}

/// Another stream writes the source, and a third reads the result, with no wait of the user's.
fn other_streams_are_ordered(on: &Communicator) -> Result<()> {
    let other = || {
        Stream::with_options(
            on.stream().device(),
            StreamOptions::new().non_blocking(true),
        )
    };
    let (producer, consumer) = (other()?, other()?);
    let (mut source, mut target) = (producer.zeros::<u32>(100)?, producer.zeros::<u32>(100)?);
    let mut seen = consumer.zeros::<u32>(100)?;
    for round in 1..=4 {
        producer.fill(&mut source, round)?;
        match round % 2 {
            0 => on.all_reduce(&source, &mut target, Reduction::Sum)?,
            _ => rccl::group(|group| group.all_reduce(on, &source, &mut target, Reduction::Sum))?,
        }
        producer.fill(&mut source, 0)?;
        consumer.copy(&target, &mut seen)?;
        assert_eq!(consumer.download(&seen)?, [round * on.size() as u32; 100]);
    }
    Ok(())
}

fn calls_can_be_awaited(on: &Communicator) -> Result<()> {
    let (one, mut sum) = (on.stream().upload(&[1u64])?, on.stream().zeros::<u64>(1)?);
    on.all_reduce(&one, &mut sum, Reduction::Sum)?;
    let completion = on.completion()?;
    std::thread::spawn(|| block_on(completion))
        .join()
        .unwrap()?;
    assert_eq!(on.stream().download(&sum)?, [on.size() as u64]);
    Ok(())
}

fn exchange_in_place_in_a_graph(on: &Communicator) -> Result<()> {
    check::<u32>(
        on,
        Collective::AllToAll,
        &[77],
        Mode {
            in_place: true,
            graph: true,
            managed: false,
        },
    )
}

fn delayed(body: impl FnOnce() -> Result<()>) {
    let _turn = turn();
    streams(2);
    softgpu::require();
    testkit::isolated(&softgpu::delayed("1"), || body().unwrap());
}

fn delayed_threads() {
    delayed(|| {
        let mut ranks = Communicator::all(&streams(2), &Default::default())?;
        check_together(&ranks, &COLLECTIVES, Mode::default())?;
        on_threads(&mut ranks, |on| {
            every_collective(on).and(other_streams_are_ordered(on))
        })
    });
}

fn delayed_processes() {
    delayed(|| {
        let (mut peer, own) = Peer::start()?;
        let scenarios = scenarios![every_collective, other_streams_are_ordered];
        scenarios
            .into_iter()
            .try_for_each(|scenario| peer.run(&own, scenario))
    });
}

fn a_graph_outlives_its_communicator() -> Result<()> {
    let (_turn, streams) = (turn(), streams(1));
    let (on, stream) = (
        Communicator::all(&streams, &Default::default())?.remove(0),
        &streams[0],
    );
    let (source, mut target) = (stream.upload(&[3.0f32])?, stream.zeros::<f32>(1)?);
    let capture = stream.begin_capture()?;
    rccl::group(|group| {
        group
            .send(&on, &source, 0)
            .and(group.receive(&on, &mut target, 0))
    })?;
    let mut graph = capture.finish()?.instantiate()?;
    drop(on);
    graph.launch(stream)?;
    assert_eq!(stream.download(&target)?, [3.0]);
    Ok(())
}
