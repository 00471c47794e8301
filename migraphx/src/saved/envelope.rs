//! What this crate appends to MIGraphX's file, and reading a file with or without it.
//!
//! MIGraphX ignores whatever follows its own data, so AMD's tools load the whole as it is.

use std::collections::BTreeSet;

use model_check::rules::InputRules;
use twox_hash::XxHash3_128;

use crate::error::{Result, bail, ensure};
use crate::ffi::mxr::{self, Node};
use crate::ffi::target::Target;
use crate::program::Metadata;
use crate::value::saved_tensor;
use crate::workarounds::form::{Edits, Form};
use crate::workarounds::loop_order::LoopOrder;
use crate::workarounds::{empty_literals, written_inputs};

const MAGIC: [u8; 8] = *b"ROCMRSMX";

/// Raised when an older release could not use a file safely. Every release reads all lower ones.
const FORMAT_VERSION: u32 = 1;

/// What MIGraphX does not save.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Notes {
    pub(super) rules: InputRules,
    pub(super) output_names: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// The GPU architecture that the kernels are for.
    pub(super) arch: Option<String>,
    /// The key of a cache entry.
    pub(super) key: Option<String>,
}

impl Notes {
    fn decode(saved: Node<'_>) -> Result<Self> {
        let text = |key| saved.find(key).map(Node::text).transpose();
        let texts = |key| -> Result<Vec<String>> {
            let items = saved.find(key).into_iter().flat_map(Node::items);
            items.map(|item| Ok(item.text()?.to_owned())).collect()
        };
        Ok(Self {
            output_names: texts("outputs")?,
            warnings: texts("warnings")?,
            rules: InputRules::decode(&saved.field("rules")?.0.to_owned())?,
            arch: text("arch")?.map(str::to_owned),
            key: text("key")?.map(str::to_owned),
        })
    }
}

/// What a file holds.
#[derive(Debug, PartialEq)]
pub(super) struct Contents {
    /// Absent from a plain file.
    pub(super) notes: Option<Notes>,
    /// The version of MIGraphX that wrote it.
    pub(super) version: String,
    /// Absent if the program is not compiled.
    pub(super) target: Option<Target>,
    pub(super) offload_copy: bool,
    pub(super) loop_order: LoopOrder,
    pub(super) written_inputs: BTreeSet<String>,
    /// What MIGraphX must load in place of the file, which it could not.
    pub(super) mended: Option<Vec<u8>>,
}

/// The bytes that follow `program`.
pub(super) fn seal(program: &[u8], notes: &Notes) -> Vec<u8> {
    let mut fields = vec![("rules", notes.rules.encode())];
    fields.extend(notes.arch.as_deref().map(|arch| ("arch", arch.into())));
    fields.extend(notes.key.as_deref().map(|key| ("key", key.into())));
    for (key, texts) in [
        ("outputs", &notes.output_names),
        ("warnings", &notes.warnings),
    ] {
        if !texts.is_empty() {
            fields.push((key, texts.iter().map(String::as_str).collect()));
        }
    }
    let mut tail = mxr::encode(&mxr::map(fields));
    tail.extend(FORMAT_VERSION.to_le_bytes());
    let mut checksum = XxHash3_128::new();
    checksum.write(program);
    checksum.write(&tail);
    tail.extend(checksum.finish_128().to_le_bytes());
    tail.extend(MAGIC);
    tail
}

pub(super) fn open(file: &[u8]) -> Result<Contents> {
    let (body, is_sealed) = match file.strip_suffix(&MAGIC) {
        Some(sealed) => (verify(sealed)?, true),
        None => (file, false),
    };
    let (program, mut rest) = mxr::decode(body)?;
    let mut notes = None;
    if is_sealed {
        let (saved, after) = mxr::decode(rest)?;
        (notes, rest) = (Some(Notes::decode(Node(&saved))?), after);
    }
    ensure!(
        rest.is_empty(),
        InvalidFile,
        "this is not a saved program, or its end is cut short or damaged"
    );
    describe(Node(&program), notes)
}

/// Checks the checksum and the version, and gives what precedes them.
fn verify(sealed: &[u8]) -> Result<&[u8]> {
    let intact = sealed
        .split_last_chunk()
        .filter(|&(covered, &sum)| XxHash3_128::oneshot(covered) == u128::from_le_bytes(sum));
    let Some((body, &version)) = intact.and_then(|(covered, _)| covered.split_last_chunk()) else {
        bail!(
            InvalidFile,
            "the checksum does not match, so the file is damaged; save the program again"
        );
    };
    let version = u32::from_le_bytes(version);
    ensure!(
        version <= FORMAT_VERSION,
        StaleFile,
        "the file has format {version}, and this release of the crate reads up to {FORMAT_VERSION}; update the crate"
    );
    Ok(body)
}

impl Contents {
    pub(super) fn metadata(&self) -> Metadata {
        let notes = self.notes.clone().unwrap_or_default();
        Metadata {
            rules: notes.rules,
            output_names: notes.output_names,
            warnings: notes.warnings,
            loop_order: Some(self.loop_order.clone()),
            written_inputs: self.written_inputs.clone(),
            ..Metadata::default()
        }
    }
}

fn describe(program: Node<'_>, notes: Option<Notes>) -> Result<Contents> {
    let version = program.field("migraphx_version")?.text()?.to_owned();
    let targets: Vec<_> = program.field("targets")?.items().collect();
    let target = match targets[..] {
        [] => None,
        [target] => {
            let name = target.field("name")?.text()?;
            let known = Target::ALL.iter().find(|target| target.name() == name);
            ensure!(
                known.is_some(),
                NotSupported,
                "the program is compiled for `{name}`, which this crate does not know"
            );
            known.copied()
        }
        _ => bail!(NotSupported, "the program is compiled for several targets"),
    };
    ensure!(
        program.field("contexts")?.items().count() == targets.len(),
        InvalidFile,
        "the targets and the contexts differ in number"
    );
    // MIGraphX takes the shapes and the literals on trust.
    let form = Form::read(program)?;
    for instruction in form.instructions() {
        match instruction.operator() {
            "@param" => drop(instruction.shape()?),
            "@literal" => drop(saved_tensor(instruction.0.field("literal")?)?),
            _ => {}
        }
    }
    let mut edits = Edits::default();
    empty_literals::plan(&form, &mut edits)?;
    Ok(Contents {
        mended: (!edits.is_empty())
            .then(|| form.encode(edits))
            .transpose()?,
        notes,
        version,
        target,
        offload_copy: copies_results_to_host(&form)?,
        loop_order: LoopOrder::as_listed(&form),
        written_inputs: written_inputs::find(&form)?,
    })
}

/// The option is not saved, but with it a program's first result comes from a copy to the host.
fn copies_results_to_host(form: &Form<'_>) -> Result<bool> {
    let Some(mut last) = form.module("main").last().copied() else {
        bail!(InvalidFile, "the program has no instructions")
    };
    if let ("@return", Some(first)) = (last.operator(), last.inputs().first()) {
        last = form.source(first)?;
    }
    Ok(matches!(
        last.operator(),
        "hip::copy_from_gpu" | "hip::sync_stream"
    ))
}

#[cfg(test)]
mod tests;
