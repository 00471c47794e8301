//! Callbacks that run when a signal reaches a value. HIP retires its commands through them.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::abi::{OK, Status};
use super::condition::satisfies;
use super::signal::{Signal, Watch};
use super::types::hsa_signal_condition_t;
use crate::sync::{lock, spawn};

/// Takes the signal's value and the caller's pointer, and returns whether to stay registered.
type Callback = extern "C" fn(i64, usize) -> bool;

struct Handler {
    signal: Signal,
    condition: hsa_signal_condition_t,
    operand: i64,
    callback: Callback,
    argument: usize,
    _watch: Watch,
}

static NEW_HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());
/// One thread runs them all, oldest first, as in AMD's runtime.
static THREAD: LazyLock<Thread> = LazyLock::new(|| {
    // SAFETY: the function takes no arguments, and this library is never unloaded.
    unsafe { libc::atexit(finish_due_handlers) };
    spawn("signals", serve).thread().clone()
});
/// How often that thread has found nothing to do.
static IDLE_ROUNDS: AtomicU64 = AtomicU64::new(0);

/// HIP 7 tears its devices down at exit without waiting for a handler that is still releasing a
/// destroyed stream, and then both free it. This runs first, since it was registered later.
extern "C" fn finish_due_handlers() {
    // A round that was under way may have looked before the last signal fired. The deadline is for
    // a callback that blocks, or that itself called exit.
    let (settled, start) = (IDLE_ROUNDS.load(SeqCst) + 2, Instant::now());
    while IDLE_ROUNDS.load(SeqCst) < settled && start.elapsed() < Duration::from_secs(2) {
        THREAD.unpark();
        thread::sleep(Duration::from_micros(100));
    }
}

fn serve() {
    let mut handlers = Vec::new();
    loop {
        handlers.append(&mut lock(&NEW_HANDLERS));
        let is_due = |handler: &Handler| {
            satisfies(handler.signal.load(), handler.condition, handler.operand)
        };
        let Some(mut index) = handlers.iter().position(is_due) else {
            IDLE_ROUNDS.fetch_add(1, SeqCst);
            thread::park();
            continue;
        };
        // An older signal may have fired during the search, and a stream's callbacks must keep their order.
        while let Some(older) = handlers[..index].iter().position(is_due) {
            index = older;
        }
        let handler = handlers.remove(index);
        if (handler.callback)(handler.signal.load(), handler.argument) {
            handlers.push(handler);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: Signal,
    condition: hsa_signal_condition_t,
    operand: i64,
    callback: Callback,
    argument: usize,
) -> Status {
    let _watch = signal.watch(THREAD.clone());
    lock(&NEW_HANDLERS).push(Handler {
        signal,
        condition,
        operand,
        callback,
        argument,
        _watch,
    });
    THREAD.unpark();
    OK
}
