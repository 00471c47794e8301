//! Finds work on one stream that does not wait for its input from another.

use std::fmt;

use super::shim::{TextSink, guarded, shim};
use crate::error::Result;
use crate::run::CompiledProgram;

/// An instruction that may run before one on another stream whose result it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "stream_race")]
pub struct StreamRace {
    instruction: String,
    before: String,
}

impl StreamRace {
    /// The instruction that does not wait, as the program's listing shows it.
    pub fn instruction(&self) -> &str {
        &self.instruction
    }

    /// The instruction that should come before it.
    pub fn before(&self) -> &str {
        &self.before
    }
}

impl fmt::Display for StreamRace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}` does not wait for `{}`",
            self.instruction, self.before
        )
    }
}

/// The races between the streams of a program, in any of its modules. Nothing is run.
///
/// MIGraphX spreads a program over several streams when `MIGRAPHX_NSTREAMS` is above 1.
///
/// # Errors
///
/// If the program waits for an event that it has not recorded.
pub fn analyze_streams(program: &CompiledProgram) -> Result<Vec<StreamRace>> {
    let (analyze, mut texts) = (shim()?.analyze_streams, Vec::new());
    let races = TextSink::new(&mut texts);
    // SAFETY: the program is live and is only read, and the sinks outlive the call.
    guarded("analyze_streams", |error| unsafe {
        analyze(program.as_raw(), races, error)
    })?;
    let race = |pair: &[String]| StreamRace {
        instruction: pair[0].clone(),
        before: pair[1].clone(),
    };
    Ok(texts.chunks_exact(2).map(race).collect())
}
