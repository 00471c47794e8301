//! Each collective on the host, and its comparison with the devices.

use std::fmt::Debug;

use rccl::hip::{DeviceBuffer, DeviceSlice, DeviceSliceMut, ManagedBuffer};
use rccl::{Communicator, Element, F8E4M3, F8E5M2, Group, Reduction, Result, bf16, f16};

use crate::worlds::{Scenario, scenarios};

pub(crate) fn scenarios() -> Vec<Scenario> {
    scenarios![
        every_collective,
        every_type_and_reduction,
        byte_floats_add,
        a_wrong_value_is_noticed
    ]
}

pub(crate) trait Number: Element + PartialEq + Debug {
    /// The value that RCCL's tests give to a number from 0 to 255.
    fn pattern(number: u8) -> Self;
    fn combine(self, other: Self, by: Reduction) -> Self;
    fn divide(self, by: usize) -> Self;
}

macro_rules! numbers {
    ($($type:ty),*: $pattern:expr, $add:expr, $multiply:expr, $divide:expr) => {$(
        impl Number for $type {
            fn pattern(number: u8) -> Self {
                $pattern(number)
            }

            fn combine(self, other: Self, by: Reduction) -> Self {
                match by {
                    Reduction::Product => $multiply(self, other),
                    Reduction::Max => self.max(other),
                    Reduction::Min => self.min(other),
                    _ => $add(self, other),
                }
            }

            fn divide(self, by: usize) -> Self {
                $divide(self, by)
            }
        }
    )*};
}

fn reciprocal(number: u8) -> f64 {
    1.0 / (f64::from(number) + 1.0)
}

numbers!(i8, u8, i32, u32, i64, u64: |n| n as Self, Self::wrapping_add, Self::wrapping_mul, |a, by| a / by as Self);
numbers!(f32, f64: |n| reciprocal(n) as Self, |a, b| a + b, |a, b| a * b, |a, by| a / by as Self);
numbers!(f16, bf16: |n| Self::from_f64(reciprocal(n)), |a, b| a + b, |a, b| a * b, |a, by| a / Self::from_f32(by as f32));

/// Positive numbers, which in every encoding are in the order of their bits.
macro_rules! byte_floats {
    ($($type:ident),*) => {$(
        impl Number for $type {
            fn pattern(number: u8) -> Self {
                Self(0x38 - number % 48)
            }

            fn combine(self, other: Self, by: Reduction) -> Self {
                match by {
                    Reduction::Max => Self(self.0.max(other.0)),
                    Reduction::Min => Self(self.0.min(other.0)),
                    _ => unreachable!("that depends on the encoding"),
                }
            }

            fn divide(self, _: usize) -> Self {
                unreachable!("that depends on the encoding")
            }
        }
    )*};
}

byte_floats!(F8E4M3, F8E5M2);

/// Roots wrap round at the number of ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Collective {
    AllReduce(Reduction),
    Reduce(Reduction, usize),
    Broadcast(usize),
    AllGather,
    ReduceScatter(Reduction),
    AllToAll,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    pub(crate) in_place: bool,
    pub(crate) managed: bool,
    pub(crate) graph: bool,
}

/// Values repeat after this many.
const PERIOD: usize = 256;

fn repeated<T: Copy>(len: usize, value: impl Fn(usize) -> T) -> Vec<T> {
    let mut values = Vec::from_iter((0..PERIOD).map(value)).repeat(len.div_ceil(PERIOD));
    values.truncate(len);
    values
}

/// `len` elements of a rank's source, from `start` on.
pub(crate) fn source<T: Number>(rank: usize, start: usize, len: usize) -> Vec<T> {
    repeated(len, |index| T::pattern((rank + start + index) as u8))
}

fn reduced<T: Number>(size: usize, by: Reduction, start: usize, len: usize) -> Vec<T> {
    repeated(len, |index| {
        let values = (0..size).map(|rank| T::pattern((rank + start + index) as u8));
        let result = values.reduce(|a, b| a.combine(b, by)).unwrap();
        if by == Reduction::Average {
            result.divide(size)
        } else {
            result
        }
    })
}

enum Memory<T> {
    Device(DeviceBuffer<T>),
    Managed(ManagedBuffer<T>),
}

impl<T: Number> Memory<T> {
    fn new(on: &Communicator, values: &[T], managed: bool) -> Result<Self> {
        Ok(match managed {
            true => Self::Managed(ManagedBuffer::from_slice(on.stream().device(), values)?),
            false => Self::Device(on.stream().upload(values)?),
        })
    }

    fn slice(&self) -> DeviceSlice<'_, T> {
        match self {
            Self::Device(buffer) => buffer.into(),
            Self::Managed(buffer) => buffer.into(),
        }
    }

    fn slice_mut(&mut self) -> DeviceSliceMut<'_, T> {
        match self {
            Self::Device(buffer) => buffer.into(),
            Self::Managed(buffer) => buffer.into(),
        }
    }
}

/// One rank's buffers for one call, and what its target must hold afterwards.
pub(crate) struct Problem<T> {
    collective: Collective,
    /// None in place.
    source: Option<Memory<T>>,
    target: Memory<T>,
    pub(crate) expected: Vec<T>,
}

/// Makes the call on a communicator, or on a group with the communicator after it.
macro_rules! call {
    ($problem:expr, $size:expr, $on:expr $(, $first:expr)?) => {{
        use Collective::*;
        let target = $problem.target.slice_mut();
        match ($problem.collective, $problem.source.as_ref().map(Memory::slice)) {
            (AllReduce(by), Some(source)) => $on.all_reduce($($first,)? source, target, by),
            (AllReduce(by), None) => $on.all_reduce_in_place($($first,)? target, by),
            (Reduce(by, root), Some(source)) => $on.reduce($($first,)? source, target, by, root % $size),
            (Reduce(by, root), None) => $on.reduce_in_place($($first,)? target, by, root % $size),
            (Broadcast(root), Some(source)) => $on.broadcast($($first,)? source, target, root % $size),
            (Broadcast(root), None) => $on.broadcast_in_place($($first,)? target, root % $size),
            (AllGather, Some(source)) => $on.all_gather($($first,)? source, target),
            (AllGather, None) => $on.all_gather_in_place($($first,)? target),
            (ReduceScatter(by), Some(source)) => $on.reduce_scatter($($first,)? source, target, by),
            (ReduceScatter(by), None) => $on.reduce_scatter_in_place($($first,)? target, by),
            (AllToAll, Some(source)) => $on.all_to_all($($first,)? source, target),
            (AllToAll, None) => $on.all_to_all_in_place($($first,)? target),
        }
    }};
}

impl<T: Number> Problem<T> {
    /// `count` is one rank's share, where the collective has shares.
    pub(crate) fn new(
        on: &Communicator,
        collective: Collective,
        count: usize,
        mode: Mode,
    ) -> Result<Self> {
        let (rank, size) = (on.rank(), on.size());
        let (own_share, whole) = (rank * count..(rank + 1) * count, count * size);
        let from_each = |start| {
            (0..size)
                .map(|peer| source(peer, start, count))
                .collect::<Vec<_>>()
                .concat()
        };
        let mut input: Vec<T> = match collective {
            Collective::ReduceScatter(_) | Collective::AllToAll => source(rank, 0, whole),
            Collective::Broadcast(root) if root % size != rank && !mode.in_place => Vec::new(),
            _ => source(rank, 0, count),
        };
        let mut expected = match collective {
            Collective::Reduce(_, root) if root % size != rank && mode.in_place => input.clone(),
            Collective::Reduce(_, root) if root % size != rank => Vec::new(),
            Collective::AllReduce(by) | Collective::Reduce(by, _) => reduced(size, by, 0, count),
            Collective::Broadcast(root) => source(root % size, 0, count),
            Collective::AllGather => from_each(0),
            Collective::ReduceScatter(by) => reduced(size, by, own_share.start, count),
            Collective::AllToAll => from_each(own_share.start),
        };
        let with_share = |mut all: Vec<T>, share: &[T]| {
            all[own_share.clone()].copy_from_slice(share);
            all
        };
        match collective {
            Collective::AllGather if mode.in_place => {
                input = with_share(vec![T::zeroed(); whole], &input)
            }
            Collective::ReduceScatter(_) if mode.in_place => {
                expected = with_share(input.clone(), &expected)
            }
            _ => {}
        }
        let input = Memory::new(on, &input, mode.managed)?;
        let (source, target) = match mode.in_place {
            true => (None, input),
            false => (
                Some(input),
                Memory::new(on, &vec![T::zeroed(); expected.len()], mode.managed)?,
            ),
        };
        Ok(Self {
            collective,
            source,
            target,
            expected,
        })
    }

    pub(crate) fn call(&mut self, on: &Communicator) -> Result<()> {
        call!(self, on.size(), on)
    }

    pub(crate) fn add_to<'a>(
        &'a mut self,
        group: &mut Group<'a>,
        on: &'a Communicator,
    ) -> Result<()> {
        call!(self, on.size(), group, on)
    }

    /// The index of the first wrong element.
    fn first_difference(&self, on: &Communicator) -> Result<Option<usize>> {
        on.synchronize()?;
        let actual = on.stream().download(self.target.slice())?;
        let bytes = rccl::hip::bytemuck::cast_slice::<T, u8>;
        Ok(match bytes(&actual) == bytes(&self.expected) {
            true => None,
            false => actual.iter().zip(&self.expected).position(|(a, b)| a != b),
        })
    }

    pub(crate) fn verify(&self, on: &Communicator) -> Result<()> {
        let (collective, len, data_type) = (self.collective, self.expected.len(), T::DATA_TYPE);
        assert_eq!(
            self.first_difference(on)?,
            None,
            "{collective:?} into {len} {data_type} on {on:?}"
        );
        Ok(())
    }
}

/// Makes `calls` directly, or through a graph.
pub(crate) fn perform(
    on: &Communicator,
    graph: bool,
    calls: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !graph {
        return calls();
    }
    let capture = on.stream().begin_capture()?;
    calls()?;
    let mut graph = capture.finish()?.instantiate()?;
    graph.launch(on.stream())?;
    on.synchronize()
}

pub(crate) fn check<T: Number>(
    on: &Communicator,
    collective: Collective,
    counts: &[usize],
    mode: Mode,
) -> Result<()> {
    counts.iter().try_for_each(|&count| {
        let mut problem = Problem::<T>::new(on, collective, count, mode)?;
        perform(on, mode.graph, || problem.call(on))?;
        problem.verify(on)
    })
}

pub(crate) const COLLECTIVES: [Collective; 6] = [
    Collective::AllReduce(Reduction::Sum),
    Collective::Reduce(Reduction::Sum, 1),
    Collective::Broadcast(1),
    Collective::AllGather,
    Collective::ReduceScatter(Reduction::Sum),
    Collective::AllToAll,
];

/// In place and not, empty, and at lengths that are no multiple of anything.
pub(crate) fn every_collective(on: &Communicator) -> Result<()> {
    for collective in COLLECTIVES {
        for in_place in [false, true] {
            check::<i32>(
                on,
                collective,
                &[1031, 0, 1],
                Mode {
                    in_place,
                    ..Mode::default()
                },
            )?;
        }
    }
    Ok(())
}

fn every_type_and_reduction(on: &Communicator) -> Result<()> {
    use Reduction::*;
    macro_rules! each {
        ($reductions:expr => $($type:ty),*) => {
            for by in $reductions {
                $(check::<$type>(on, Collective::AllReduce(by), &[259], Mode::default())?;)*
            }
        };
    }
    each!([Sum, Product, Max, Min, Average] => i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64);
    each!([Max, Min] => F8E4M3, F8E5M2);
    Ok(())
}

/// In every encoding, doubling adds one to the exponent.
fn byte_floats_add(on: &Communicator) -> Result<()> {
    let (stream, doublings) = (on.stream(), on.size().ilog2() as u8);
    let (mut narrow, mut wide) = (
        stream.upload(&[F8E4M3(0x39)])?,
        stream.upload(&[F8E5M2(0x39)])?,
    );
    on.all_reduce_in_place(&mut narrow, Reduction::Sum)?;
    on.all_reduce_in_place(&mut wide, Reduction::Sum)?;
    assert_eq!(stream.download(&narrow)?, [F8E4M3(0x39 + 8 * doublings)]);
    assert_eq!(stream.download(&wide)?, [F8E5M2(0x39 + 4 * doublings)]);
    Ok(())
}

fn a_wrong_value_is_noticed(on: &Communicator) -> Result<()> {
    let mut problem = Problem::<f32>::new(on, Collective::AllGather, 5, Mode::default())?;
    problem.call(on)?;
    problem.expected[3] += 1.0;
    assert_eq!(problem.first_difference(on)?, Some(3));
    Ok(())
}
