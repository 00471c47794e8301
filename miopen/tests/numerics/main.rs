//! Tests of the numerics check. Only those of `internals` need MIOpen itself.

mod code_objects;
mod defects;
mod deferred;
#[cfg(feature = "internals")]
mod internals;
mod modes;
mod property;
mod reference;
#[path = "../../src/numerics/source.rs"]
mod source;

use std::process::ExitCode;

use hip::{Device, Stream};

fn stream() -> Stream {
    Stream::new(Device::new(0).expect("a device")).expect("a stream")
}

fn main() -> ExitCode {
    let groups = [
        code_objects::cases(),
        defects::cases(),
        deferred::cases(),
        #[cfg(feature = "internals")]
        internals::cases(),
        modes::cases(),
        property::cases(),
    ];
    testkit::run_cases(groups.into_iter().flatten().collect())
}
