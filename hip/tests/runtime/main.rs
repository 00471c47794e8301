//! The `hip` crate on the real HIP library.

mod allocator;
mod arg_lists;
mod bundles;
mod calls;
mod cuda_source;
#[cfg(feature = "dlpack")]
mod dlpack;
mod faults;
mod futures;
mod graphs;
mod growable;
mod heap;
mod ipc;
mod kernel_cache;
mod kernel_faults;
mod kernels;
mod leaks;
mod many_streams;
mod memory;
mod misuse;
mod random;
mod raw_handles;
mod registered;
mod shared_buffers;
mod streams;
mod support;
mod transfers;
mod updates;

fn main() -> std::process::ExitCode {
    let subjects = [
        allocator::cases(),
        arg_lists::cases(),
        bundles::cases(),
        calls::cases(),
        cuda_source::cases(),
        #[cfg(feature = "dlpack")]
        dlpack::cases(),
        faults::cases(),
        futures::cases(),
        graphs::cases(),
        kernel_faults::cases(),
        growable::cases(),
        ipc::cases(),
        kernel_cache::cases(),
        kernels::cases(),
        leaks::cases(),
        many_streams::cases(),
        memory::cases(),
        misuse::cases(),
        random::cases(),
        raw_handles::cases(),
        shared_buffers::cases(),
        registered::cases(),
        streams::cases(),
        transfers::cases(),
        updates::cases(),
    ];
    testkit::run_cases(subjects.into_iter().flatten().collect())
}
