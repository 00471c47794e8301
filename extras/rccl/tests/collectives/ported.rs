//! Ports of RCCL's tests, with their types, reductions, roots, counts and values. Each row is named
//! after its file in `test/`, such as AllReduceTests.cpp, and its case there.

use rccl::Reduction::*;
use rccl::{Communicator, F8E4M3, F8E5M2, Result, bf16, f16};

use crate::model::Collective::*;
use crate::model::{Collective, Mode, Number, Problem, check, source};
use crate::worlds::{Scenario, scenarios};

macro_rules! sweeps {
    ($($name:ident: $collective:expr, [$($type:ty),+], $counts:expr $(, $flag:ident)*;)*) => {
        vec![$(Scenario {
            name: concat!("ported::", stringify!($name)),
            run: |on| {
                let mode = Mode { $($flag: true,)* ..Mode::default() };
                $(check::<$type>(on, $collective, &$counts, mode)?;)+
                Ok(())
            },
        }),*]
    };
}

pub(crate) fn scenarios() -> Vec<Scenario> {
    let sweeps = sweeps! {
        all_reduce_out_of_place: AllReduce(Sum), [f32], [393_216, 384];
        all_reduce_out_of_place_graph: AllReduce(Min), [f16, f64, F8E4M3, F8E5M2], [12_888], graph;
        all_reduce_in_place: AllReduce(Product), [i32, i8], [384], in_place;
        all_reduce_in_place_graph: AllReduce(Max), [i32, F8E4M3, F8E5M2], [393_216, 12_888, 384], in_place, graph;
        all_reduce_managed_mem: AllReduce(Sum), [u8, u64], [2500], managed;
        all_reduce_managed_mem_graph: AllReduce(Sum), [f64, bf16], [4314], managed, graph;

        all_gather_out_of_place: AllGather, [f16, f32], [1_048_576, 500];
        all_gather_out_of_place_graph: AllGather, [bf16, f64, F8E4M3, F8E5M2], [586], graph;
        all_gather_in_place: AllGather, [i32], [104_857, 264], in_place;
        all_gather_in_place_graph: AllGather, [i8, i64], [958], in_place, graph;
        all_gather_managed_mem: AllGather, [u8], [1_039_203, 2500], managed;
        all_gather_managed_mem_graph: AllGather, [u32, u64], [896], managed, graph;

        all_to_all_out_of_place: AllToAll, [f16, f32], [1_048_576, 1024];
        all_to_all_out_of_place_graph: AllToAll, [f64, bf16, F8E4M3, F8E5M2], [5685], graph;
        all_to_all_managed_mem: AllToAll, [u8], [384 * 1024, 1024], managed;

        broadcast_out_of_place: Broadcast(0), [f16, f32], [1_048_576, 500];
        broadcast_out_of_place_graph: Broadcast(0), [bf16, f64, F8E4M3, F8E5M2], [586], graph;
        broadcast_in_place: Broadcast(1), [i32], [104_857, 264], in_place;
        broadcast_in_place_graph: Broadcast(1), [i8, i64], [958], in_place, graph;
        broadcast_managed_mem: Broadcast(0), [u8], [1_039_203, 2500], managed;
        broadcast_managed_mem_graph: Broadcast(0), [u32, u64], [896], managed, graph;

        reduce_out_of_place: Reduce(Sum, 0), [f32], [393_216, 384];
        reduce_in_place: Reduce(Product, 1), [i32, i8], [384], in_place;
        reduce_managed_mem_graph: Reduce(Sum, 0), [f64, bf16], [4314], managed, graph;

        reduce_scatter_out_of_place: ReduceScatter(Max), [f32], [393_216, 384];
        reduce_scatter_in_place: ReduceScatter(Product), [i32], [542_357], in_place;
        reduce_scatter_in_place_graph: ReduceScatter(Min), [u8, f16], [246], in_place, graph;
        reduce_scatter_managed_mem: ReduceScatter(Average), [i64, u8], [1024], managed;
    };
    [
        sweeps,
        scenarios![
            send_recv_single_pairs,
            group_call_identical,
            group_call_mixed_data_type
        ],
    ]
    .concat()
}

/// SendRecvTests.cpp: each rank sends to each, itself included.
fn send_recv_single_pairs(on: &Communicator) -> Result<()> {
    fn transfer<T: Number>(on: &Communicator, from: usize, to: usize, count: usize) -> Result<()> {
        let values = source::<T>(from, 0, count);
        let (sent, mut received) = (on.stream().upload(&values)?, on.stream().zeros::<T>(count)?);
        match (on.rank() == from, on.rank() == to) {
            (true, true) => rccl::group(|group| {
                group.send(on, &sent, to)?;
                group.receive(on, &mut received, from)
            })?,
            (true, false) => return on.send(&sent, to),
            (false, true) => on.receive(&mut received, from)?,
            (false, false) => return Ok(()),
        }
        assert!(
            on.stream().download(&received)? == values,
            "{count} from {from} to {to}"
        );
        Ok(())
    }
    for (from, to) in (0..on.size()).flat_map(|from| (0..on.size()).map(move |to| (from, to))) {
        for count in [1_048_576, 53_327, 1024, 0] {
            transfer::<i32>(on, from, to, count)?;
            transfer::<f16>(on, from, to, count)?;
            transfer::<f64>(on, from, to, count)?;
        }
    }
    Ok(())
}

/// GroupCallTests.cpp.
fn three_in_a_group<A: Number, B: Number, C: Number>(on: &Communicator) -> Result<()> {
    const SUM: Collective = AllReduce(Sum);
    let mut first = Problem::<A>::new(on, SUM, 1_048_576, Mode::default())?;
    let mut second = Problem::<B>::new(on, SUM, 384 * 1024, Mode::default())?;
    let mut third = Problem::<C>::new(on, SUM, 384, Mode::default())?;
    rccl::group(|group| {
        first.add_to(group, on)?;
        second.add_to(group, on)?;
        third.add_to(group, on)
    })?;
    first
        .verify(on)
        .and(second.verify(on))
        .and(third.verify(on))
}

fn group_call_identical(on: &Communicator) -> Result<()> {
    three_in_a_group::<f32, f32, f32>(on)
}

fn group_call_mixed_data_type(on: &Communicator) -> Result<()> {
    three_in_a_group::<f16, f32, f64>(on)
}
