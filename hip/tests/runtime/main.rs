//! The `hip` crate on the real HIP library.

mod allocator;
mod arg_lists;
mod bundles;
mod calls;
mod cuda_source;
mod faults;
mod futures;
mod graphs;
mod heap;
mod kernel_faults;
mod kernel_cache;
mod kernels;
mod leaks;
mod many_streams;
mod memory;
mod misuse;
mod random;
mod raw_handles;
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
        faults::cases(),
        futures::cases(),
        graphs::cases(),
        kernel_faults::cases(),
        kernel_cache::cases(),
        kernels::cases(),
        leaks::cases(),
        many_streams::cases(),
        memory::cases(),
        misuse::cases(),
        random::cases(),
        raw_handles::cases(),
        shared_buffers::cases(),
        streams::cases(),
        transfers::cases(),
        updates::cases(),
    ];
    testkit::run_cases(subjects.into_iter().flatten().collect())
}
