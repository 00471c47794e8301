//! Threads, and waits that have a limit.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use binding::bail;

use crate::{Error, ErrorKind, Result};

pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let started = thread::Builder::new().name("rccl".into()).spawn(work);
    started.map_err(|error| Error::caused_by(ErrorKind::Other, error).context("starting a thread"))
}

pub(crate) fn wait(limit: Option<Duration>, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let mut start = None;
    while !is_done()? {
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if let Some(limit) = limit.filter(|&limit| waited > limit) {
            bail!(Timeout, "the other ranks did not take part in {limit:?}");
        }
        thread::sleep(Duration::from_millis(20).min(waited / 8));
    }
    Ok(())
}
