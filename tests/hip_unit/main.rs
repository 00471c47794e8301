//! Ports of the unit tests of AMD's hip-tests. `docs/contributing/ported-tests.md` maps them to their files.

#[macro_use]
mod port;

mod callback;
mod device;
mod device_properties;
mod error_handling;
mod event;
mod graph;
mod graph_capture;
#[path = "../hip_support/mod.rs"]
mod hip_support;
mod kernels;
mod manual;
mod memory_allocation;
mod memory_copy;
mod memory_fill;
mod module;
mod occupancy;
mod rtc;
mod stream;
mod stream_order;
mod stream_per_thread;
mod support;

fn main() -> std::process::ExitCode {
    let modules = [
        callback::PORTS,
        device::PORTS,
        device_properties::PORTS,
        error_handling::PORTS,
        event::PORTS,
        graph::PORTS,
        graph_capture::PORTS,
        memory_allocation::PORTS,
        memory_copy::PORTS,
        memory_fill::PORTS,
        module::PORTS,
        occupancy::PORTS,
        rtc::PORTS,
        stream::PORTS,
        stream_order::PORTS,
        stream_per_thread::PORTS,
    ];
    let ports: Vec<_> = modules.into_iter().flatten().collect();
    let mut trials: Vec<_> = ports.iter().map(|port| port.trial()).collect();
    trials.push(testkit::case("the_manual_lists_every_case", move || {
        manual::lists_every_case(&ports)
    }));
    testkit::run_cases(trials)
}
