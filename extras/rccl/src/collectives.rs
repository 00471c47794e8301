//! The calls, each as a method of `Communicator` and of `Group`.

use hip::{DeviceSlice, DeviceSliceMut};

use crate::call::Call;
use crate::group::make_one;
use crate::kind::Kind::*;
use crate::{Communicator, Element, Group, Reduction, Result};

macro_rules! calls {
    ($($(#[$attribute:meta])*
        $name:ident($($source:ident)? => $($target:ident)? $(, $argument:ident: $type:ty)*) = $kind:expr;
    )*) => {
        impl Communicator {$(
            $(#[$attribute])*
            pub fn $name<'a, T: Element>(
                &'a self,
                $($source: impl Into<DeviceSlice<'a, T>>,)?
                $($target: impl Into<DeviceSliceMut<'a, T>>,)?
                $($argument: $type),*
            ) -> Result<()> {
                let call = Call::new(self, $kind, $(Some($source.into()).or)?(None), $(Some($target.into()).or)?(None));
                make_one(call.map_err(|error| error.context(stringify!($name)))?)
            }
        )*}

        impl<'a> Group<'a> {$(
            #[doc = concat!("[`Communicator::", stringify!($name), "`], when the group ends.")]
            pub fn $name<T: Element>(
                &mut self,
                communicator: &'a Communicator,
                $($source: impl Into<DeviceSlice<'a, T>>,)?
                $($target: impl Into<DeviceSliceMut<'a, T>>,)?
                $($argument: $type),*
            ) -> Result<()> {
                let call = Call::new(communicator, $kind, $(Some($source.into()).or)?(None), $(Some($target.into()).or)?(None));
                self.calls.push(call.map_err(|error| error.context(stringify!($name)))?);
                Ok(())
            }
        )*}
    };
}

// Each has the slice that it reads before the arrow, and the one that it writes after it.
calls! {
    /// Combines all ranks' `source`, element by element, into each one's `target` of the same length.
    #[doc(alias = "ncclAllReduce")]
    all_reduce(source => target, by: Reduction) = AllReduce(by);
    /// [`all_reduce`](Self::all_reduce) that overwrites its source.
    all_reduce_in_place(=> data, by: Reduction) = AllReduce(by);

    /// Combines all ranks' `source` into the `target` of rank `root`, which has the same length. The
    /// others' `target` is left alone, and may be empty.
    #[doc(alias = "ncclReduce")]
    reduce(source => target, by: Reduction, root: usize) = Reduce { by, root };
    /// [`reduce`](Self::reduce) that overwrites the root's source.
    reduce_in_place(=> data, by: Reduction, root: usize) = Reduce { by, root };

    /// Copies the `source` of rank `root` to each rank's `target` of the same length. The others'
    /// `source` is not read, and may be empty.
    #[doc(alias = "ncclBroadcast")]
    broadcast(source => target, root: usize) = Broadcast { root };
    /// Copies the `data` of rank `root` over every other rank's.
    #[doc(alias = "ncclBcast")]
    broadcast_in_place(=> data, root: usize) = Broadcast { root };

    /// Puts all ranks' `source` one after another, by rank, into each one's `target`.
    #[doc(alias = "ncclAllGather")]
    all_gather(source => target) = AllGather;
    /// [`all_gather`](Self::all_gather) whose source is this rank's share of `data`.
    all_gather_in_place(=> data) = AllGather;

    /// Combines all ranks' `source`, and gives each rank its equal share of the result in `target`.
    #[doc(alias = "ncclReduceScatter")]
    reduce_scatter(source => target, by: Reduction) = ReduceScatter(by);
    /// [`reduce_scatter`](Self::reduce_scatter) whose target is this rank's share of `data`.
    reduce_scatter_in_place(=> data, by: Reduction) = ReduceScatter(by);

    /// Sends each rank its equal share of `source`. In `target`, of the same length, each rank's share
    /// is what that rank has sent.
    #[doc(alias = "ncclAllToAll")]
    all_to_all(source => target) = AllToAll;
    /// [`all_to_all`](Self::all_to_all) that overwrites its source. RCCL cannot do that, so the source
    /// is first copied, to memory that the communicator keeps for the next such call.
    all_to_all_in_place(=> data) = AllToAll;

    /// Sends `source` to rank `to`. The stream goes on only when that rank receives, so two ranks that
    /// send to each other put the send and the receive in a [`group`](crate::group()).
    #[doc(alias = "ncclSend")]
    send(source =>, to: usize) = Send { to };
    /// Receives what rank `from` sends, which has the length of `target`.
    #[doc(alias = "ncclRecv")]
    receive(=> target, from: usize) = Receive { from };
}
