//! Ties each case to its upstream file, and runs it.

use std::{
    panic,
    sync::{Mutex, PoisonError},
    thread,
};

use testkit::Trial;

use crate::support::{Outcome, devices, need_amd};

/// What a case calls.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Safe,
    /// `hip-sys` too, for what the safe API cannot express.
    Raw,
}

pub(crate) struct Port {
    /// Relative to upstream's `catch/unit`.
    pub file: &'static str,
    pub name: &'static str,
    pub api: Api,
    pub run: fn() -> Outcome,
}

/// Lets a case that cannot return an error return nothing.
pub(crate) trait IntoOutcome {
    fn into_outcome(self) -> Outcome;
}

impl IntoOutcome for () {
    fn into_outcome(self) -> Outcome {
        Ok(())
    }
}

impl IntoOutcome for Outcome {
    fn into_outcome(self) -> Outcome {
        self
    }
}

/// Defines a module's `PORTS` from lines of the form `"upstream/file.cc": Safe case, Raw case;`.
macro_rules! ports {
    ($($file:literal: $($api:ident $case:ident),+;)*) => {
        pub(crate) const PORTS: &[$crate::port::Port] = &[$($($crate::port::Port {
            file: $file,
            name: stringify!($case),
            api: $crate::port::Api::$api,
            run: || $crate::port::IntoOutcome::into_outcome($case()),
        },)+)*];
    };
}

impl Port {
    pub(crate) fn folder(&self) -> &'static str {
        self.file.split_once('/').map_or("", |(folder, _)| folder)
    }

    pub(crate) fn trial(&'static self) -> Trial {
        // Cases observe the null stream, limits and peer access, which the whole process shares.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        testkit::case(format!("{}::{}", self.folder(), self.name), || {
            let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
            if self.api == Api::Raw {
                need_amd("it checks the C interface of AMD's runtime");
            }
            for device in devices() {
                device.synchronize()?;
            }
            // A new thread starts with no last error and no stream of its own.
            thread::spawn(self.run)
                .join()
                .unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}
