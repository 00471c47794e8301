//! Starting the child, and holding it to its limits.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::child;
use crate::compile::CompileOptions;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::ffi::target::Target;
use crate::parse::OnnxOptions;
use crate::run::{Cancellation, CompiledProgram};
use crate::saved::cache::{self, Cache, CacheOutcome};
use crate::saved::key;

/// Holds the child's folder, and so marks it as one.
const FOLDER_VARIABLE: &str = "ROCM_MIGRAPHX_CHILD";
const CHECK_EVERY: Duration = Duration::from_millis(5);
const LAST_WORDS_BYTES: i64 = 2000;

/// Limits for [compiling in a child process](Cache::compile_onnx_isolated), which is this very
/// program started again. Linux only.
///
/// It keeps crashes out, and is no sandbox: the child has this process's rights. It needs a `main`
/// of your own, so it cannot serve a library that another language loads.
///
/// ```no_run
/// use migraphx::{Cache, CompileOptions, Isolation, OnnxOptions, Target};
/// use std::time::Duration;
///
/// fn main() -> migraphx::Result<()> {
///     let isolation = Isolation::start().time_limit(Duration::from_secs(600));
///     let (cache, onnx, options) = (Cache::new("compiled"), OnnxOptions::new(), CompileOptions::new());
///     let (model, _) = cache.compile_onnx_isolated("model.onnx", &onnx, Target::Gpu, &options, &isolation)?;
///     println!("{model:?}");
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Isolation {
    time: Duration,
    memory: usize,
    cancellation: Cancellation,
}

impl Isolation {
    /// Call this first in `main`, after any choice of an installation. In a child it does the
    /// child's work and never returns. Otherwise it gives an isolation with no limits.
    pub fn start() -> Self {
        if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
            child::serve(folder.as_ref());
        }
        Self {
            time: Duration::MAX,
            memory: usize::MAX,
            cancellation: Cancellation::new(),
        }
    }

    /// How long a child may take.
    #[must_use]
    pub fn time_limit(mut self, time: Duration) -> Self {
        self.time = time;
        self
    }

    /// The resident memory that a child may have, with the compilers that it starts. It is looked
    /// at every few milliseconds.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// What stops a child early.
    #[must_use]
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// Runs a child on the request in `folder`, and gives its outcome.
    fn run_child(&self, folder: &Path) -> io::Result<Result<()>> {
        let mut log = tempfile::tempfile_in(folder)?;
        let mut child = Command::new("/proc/self/exe")
            // A `main` that reads its arguments before `start` then fails, rather than does its work.
            .arg("--isolated-migraphx-child")
            .envs([(FOLDER_VARIABLE, folder), ("TMPDIR", folder)])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .process_group(0)
            .spawn()?;
        let breach = self.watch(child.id());
        // SAFETY: the call takes only numbers. The group's stays taken until the child is reaped.
        unsafe { libc::killpg(child.id() as _, libc::SIGKILL) };
        // There is no status if the application ignores SIGCHLD, or reaps every child itself.
        let (kind, what) = match (child.wait(), breach, child::read_answer(folder)) {
            (_, Some(breach), _) => breach,
            (_, None, Some(answer)) => return Ok(answer),
            (Ok(status), ..) => (ErrorKind::Crashed, format!("ended with {status}")),
            (Err(_), ..) => (ErrorKind::Crashed, "ended early".to_owned()),
        };
        let message = format!(
            "the child process {what}; its last words: {}",
            last_words(&mut log)?
        );
        Ok(Err(Error::new(kind, message)))
    }

    /// Waits until the process ends or must be stopped, and gives the reason for that.
    fn watch(&self, process: u32) -> Option<(ErrorKind, String)> {
        let (start, Self { time, memory, .. }) = (Instant::now(), self);
        while is_running(process) {
            if self.cancellation.is_cancelled() {
                return Some((ErrorKind::Cancelled, "was cancelled".to_owned()));
            } else if start.elapsed() > *time {
                return Some((ErrorKind::TimedOut, format!("took more than {time:?}")));
            } else if *memory < usize::MAX && resident_bytes(&process.to_string()) > *memory {
                return Some((
                    ErrorKind::OutOfMemory,
                    format!("took more than {memory} bytes"),
                ));
            }
            std::thread::sleep(CHECK_EVERY);
        }
        None
    }
}

impl Cache {
    /// As [`compile_onnx`](Self::compile_onnx), but a child process parses and compiles the model,
    /// so that MIGraphX's crashes and appetite stay out of this one. Threads may call it at once.
    ///
    /// The program is loaded and run here. That runs the machine code in the folder's entry, so
    /// trust the folder as you would a library.
    ///
    /// # Errors
    ///
    /// Besides those of `compile_onnx`: [`Crashed`](ErrorKind::Crashed),
    /// [`TimedOut`](ErrorKind::TimedOut), [`OutOfMemory`](ErrorKind::OutOfMemory) or
    /// [`Cancelled`](ErrorKind::Cancelled), with the child's last words. No process or file is left.
    pub fn compile_onnx_isolated(
        &self,
        model: impl AsRef<Path>,
        onnx: &OnnxOptions,
        target: Target,
        options: &CompileOptions,
        isolation: &Isolation,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        let (model, placement) = (model.as_ref(), options.placement(target)?);
        let key = key::of_onnx(model, onnx, placement, options)?;
        self.find_or(&key, placement, |entry| {
            let failed = |error| Error::io("run a child process in", self.folder(), error);
            let folder =
                tempfile::TempDir::with_prefix_in(".migraphx-", self.folder()).map_err(failed)?;
            child::write_request(folder.path(), model, onnx, placement, options)?;
            isolation.run_child(folder.path()).map_err(failed)??;
            let made = Cache::new(folder.path()).entry(&key);
            ensure!(
                made.exists(),
                Io,
                "the child process saw another {} or another ROCm",
                model.display()
            );
            let compiled = cache::load(&made, &key, placement)?;
            let stored = fs::rename(made, entry).map_err(|error| Error::io("write", entry, error));
            Ok((stored, compiled))
        })
    }
}

/// Unlike `try_wait`, this leaves a child that has ended to be waited for.
fn is_running(child: u32) -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid record, in which the call sets the process if that has ended.
    unsafe {
        let mut ended: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, child, &mut ended, options) == 0 && ended.si_pid() == 0
    }
}

/// The memory of a process and its descendants. One that has just ended has none.
fn resident_bytes(process: &str) -> usize {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let process = Path::new("/proc").join(process);
    let status = read(&process.join("status"));
    let mut words = status
        .split_whitespace()
        .skip_while(|&word| word != "VmRSS:");
    let own = words
        .nth(1)
        .and_then(|kib| kib.parse().ok())
        .unwrap_or(0_usize)
        << 10;
    let threads = fs::read_dir(process.join("task"))
        .into_iter()
        .flatten()
        .flatten();
    let children = String::from_iter(threads.map(|thread| read(&thread.path().join("children"))));
    own + children
        .split_whitespace()
        .map(resident_bytes)
        .sum::<usize>()
}

fn last_words(log: &mut File) -> io::Result<String> {
    log.seek(SeekFrom::End(-LAST_WORDS_BYTES))
        .or_else(|_| log.seek(SeekFrom::Start(0)))?;
    let mut bytes = Vec::new();
    io::Read::read_to_end(log, &mut bytes)?;
    Ok(format!("{:?}", String::from_utf8_lossy(&bytes).trim()))
}
