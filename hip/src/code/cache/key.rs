//! The key of an entry: a hash of all that the compiled code depends on.

use std::{env, fs};

use twox_hash::XxHash3_128;

use super::super::job::Job;
use super::super::{compiler, rtc};
use super::entry::{FORMAT, put};
use super::includes;
use crate::error::Result;

/// The variables through which the compilers take options.
const SETTINGS: [&str; 5] = [
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "CCC_OVERRIDE_OPTIONS",
    "GPU_ENABLE_WGP_MODE",
];

pub(super) fn of(job: &Job) -> Result<u128> {
    // AMD's hiprtc reports one version in every release, and a rebuild may keep HIP's.
    let files = [
        hip_sys::rtc_library().ok().map(|rtc| rtc.path().to_owned()),
        compiler::file(),
    ];
    let sizes = files.map(|file| Some(fs::metadata(file?).ok()?.len()));
    let versions = format!("{} {}", crate::device::version()?, rtc::rtc_version()?);
    let mut compiler = vec![versions];
    compiler.extend(sizes.iter().flatten().map(u64::to_string));
    let settings = SETTINGS.map(|name| env::var_os(name).unwrap_or_default());
    compiler.extend(settings.map(|value| value.to_string_lossy().into_owned()));
    Ok(hash(job, &compiler, &includes::on_disk(job)?))
}

fn hash(job: &Job, compiler: &[String], on_disk: &[String]) -> u128 {
    let mut all = FORMAT.to_le_bytes().to_vec();
    let mut list = |texts: &mut dyn Iterator<Item = &String>| {
        let mut packed = Vec::new();
        texts.for_each(|text| put(&mut packed, text));
        put(&mut all, packed);
    };
    list(&mut [&job.source, &job.file_name, &job.arch].into_iter());
    list(&mut job.options.iter());
    list(&mut job.headers.iter().flat_map(|(name, text)| [name, text]));
    list(&mut job.name_expressions.iter());
    list(&mut compiler.iter());
    list(&mut on_disk.iter());
    XxHash3_128::oneshot(&all)
}

#[cfg(test)]
mod tests {
    use super::super::entry::{decode, encode};
    use super::*;
    use crate::code::image::inspect;

    /// It must stay as it is: users have entries like it.
    const FORMAT_1: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/format-1.kernel"
    );

    fn key_of_the_fixture() -> u128 {
        let job = Job {
            source: "#include \"one.h\"\n#warning careful\ntemplate <class T> __global__ void set(T* out) { *out = ONE + TWO; }".into(),
            file_name: "kernel.hip".into(),
            arch: "gfx1030".into(),
            system_headers: false,
            options: vec!["-DTWO=2".into()],
            headers: vec![("one.h".into(), "#define ONE 1".into())],
            name_expressions: ["set<short>".into()].into(),
        };
        hash(&job, &["6.4.43484 9.0.0".into()], &["on disk".into()])
    }

    #[test]
    fn an_entry_of_format_1_is_found_and_opens_whole() {
        let (bytes, key) = (fs::read(FORMAT_1).unwrap(), key_of_the_fixture());
        let output = decode(&bytes, key).unwrap();
        let symbol = &output.lowered_names["set<short>"];
        assert_eq!(inspect(&output.code).unwrap().kernels[symbol].len(), 1);
        assert!(output.log.contains("careful"));
        assert_eq!(encode(&output, key), bytes);
    }

    #[test]
    fn any_damage_is_noticed() {
        let (mut bytes, key) = (fs::read(FORMAT_1).unwrap(), key_of_the_fixture());
        assert!(decode(&bytes, key + 1).is_err());
        for at in (0..bytes.len()).step_by(7) {
            assert!(decode(&bytes[..at], key).is_err());
            bytes[at] ^= 1;
            assert!(decode(&bytes, key).is_err());
            bytes[at] ^= 1;
        }
    }
}
