//! The child's side, and the two files in its folder through which the parent talks to it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::compile::CompileOptions;
use crate::error::{Error, ErrorKind::*, Result};
use crate::ffi::mxr;
use crate::ffi::target::Placement;
use crate::parse::OnnxOptions;
use crate::saved::cache::{Cache, CacheOutcome};
use crate::value::DynamicDimension;

const REQUEST: &str = "request";
/// Written last: empty, or the error that the child met.
const ANSWER: &str = "answer";

// A request is made of the standard library's types, which JSON can carry as they are.
type Request = (OsString, Lengths, Parsing, Compiling);
type Lengths = (Named<Vec<Dimension>>, Named<Dimension>, Option<Dimension>);
type Parsing = ([Option<u32>; 2], Option<OsString>, bool);
type Compiling = (String, Option<usize>, [bool; 3]);
type Named<T> = BTreeMap<String, T>;
type Dimension = (RangeInclusive<usize>, Vec<usize>);

fn convert<T, U>(named: &Named<T>, each: impl Fn(&T) -> U) -> Named<U> {
    Named::from_iter(named.iter().map(|(name, old)| (name.clone(), each(old))))
}

pub(super) fn write_request(
    folder: &Path,
    model: &Path,
    onnx: &OnnxOptions,
    placement: Placement,
    options: &CompileOptions,
) -> Result<()> {
    let plain = |length: &DynamicDimension| (length.range(), length.optimals().to_vec());
    let lengths = (
        convert(&onnx.inputs, |all| all.iter().map(plain).collect()),
        convert(&onnx.symbols, plain),
        onnx.default_dimension.as_ref().map(plain),
    );
    let loops = [onnx.default_loop_iterations, onnx.limit_loop_iterations];
    let data = onnx.external_data.clone().map(OsString::from);
    let (target, device) = (placement.target(), placement.device().map(hip::Device::id));
    let (parsing, compiling) = (
        (loops, data, onnx.unchecked),
        (target.to_string(), device, options.switches()),
    );
    let request: Request = (model.into(), lengths, parsing, compiling);
    let json = serde_json::to_vec(&request).map_err(|error| Error::caused_by(Io, error))?;
    mxr::write(&folder.join(REQUEST), &json)
}

/// Does what the parent asked for, and ends the process.
pub(super) fn serve(folder: &Path) -> ! {
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the limit is valid, and the rest are numbers.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
    }
    let answer = compile(folder).map_or_else(|error| format!("{error:?}"), |()| String::new());
    let draft = folder.join(REQUEST);
    let done = fs::write(&draft, answer).and_then(|()| fs::rename(draft, folder.join(ANSWER)));
    // SAFETY: the files are written, and nothing that the libraries do at exit is wanted.
    unsafe { libc::_exit(done.is_err().into()) }
}

fn compile(folder: &Path) -> Result<()> {
    let request = serde_json::from_slice::<Request>(&mxr::read(&folder.join(REQUEST))?);
    let (model, lengths, parsing, compiling) =
        request.map_err(|error| Error::caused_by(Io, error))?;
    let ((inputs, symbols, default), (loops, data, unchecked)) = (lengths, parsing);
    let length =
        |(range, best): &Dimension| DynamicDimension::new(range.clone()).with_optimals(best);
    let onnx = OnnxOptions {
        inputs: convert(&inputs, |all| all.iter().map(length).collect()),
        symbols: convert(&symbols, length),
        default_dimension: default.as_ref().map(length),
        default_loop_iterations: loops[0],
        limit_loop_iterations: loops[1],
        external_data: data.map(PathBuf::from),
        unchecked,
    };
    let (target, device, [offload_copy, fast_math, tune]) = compiling;
    let (target, options) = (target.parse()?, CompileOptions::new().exhaustive_tune(tune));
    let mut options = options.offload_copy(offload_copy).fast_math(fast_math);
    if let Some(id) = device {
        options = options.device(hip::Device::new(id)?);
    }
    // The second turn loads the entry, so that one which crashes MIGraphX does so here.
    for _ in 0..2 {
        let (_, outcome) = Cache::new(folder).compile_onnx(&model, &onnx, target, &options)?;
        if let CacheOutcome::NotStored(error) | CacheOutcome::Replaced(error) = outcome {
            return Err(error);
        }
    }
    Ok(())
}

/// How the child's work ended, if it got to its end.
pub(super) fn read_answer(folder: &Path) -> Option<Result<()>> {
    let text = fs::read_to_string(folder.join(ANSWER)).ok()?;
    let Some((name, message)) = text.split_once(": ") else {
        return Some(Ok(()));
    };
    let kinds = [
        Load,
        TargetUnavailable,
        InvalidShape,
        InvalidProgram,
        InvalidModel,
        InvalidFile,
        InvalidValue,
        NotSupported,
        OutOfMemory,
        Io,
        Hip,
    ];
    let kind = kinds.into_iter().find(|kind| format!("{kind:?}") == name);
    Some(Err(Error::new(kind.unwrap_or(Other), message)))
}
