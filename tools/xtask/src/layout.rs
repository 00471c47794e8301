//! Holds the committed types against the C++ compiler's view of the installed headers.
//!
//! Two generated programs, one for rustc and one for the C++ compiler, print every size,
//! alignment and offset. On headers older than the bindings, what they lack is passed over.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Write,
    fs,
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{
    headers::{HEADER_SETS, compiler_setup},
    workspace::{output_of, root},
};

/// What is known to differ before ROCm 7, harmlessly.
const CHANGED_IN_7: &[&str] = &[
    // It was smaller, and passing the larger one does no harm.
    "hipLaunchAttributeValue",
    // Padding that is numbered differently.
    "amd_queue_s reserved",
];

/// HIP's vector types, which its headers align less strictly for C than for C++.
const LESS_ALIGNED_IN_C: &[&str] = &["float2 align", "double2 align", "uint4 align"];

pub(crate) fn run() -> Result<()> {
    let is_7 = std::env::var("WITH_ROCM_RELEASE").as_deref() == Ok("7");
    for set in HEADER_SETS.iter().filter(|set| is_7 || set.in_rocm_6) {
        let types = fs::read_to_string(root().join(set.output).join("types.rs"))?;
        let (compared, mut differences) = compare(&types, &set.source())?;
        differences.retain(|line| !LESS_ALIGNED_IN_C.iter().any(|name| line.starts_with(name)));
        if !is_7 {
            differences.retain(|line| !CHANGED_IN_7.iter().any(|name| line.starts_with(name)));
        }
        ensure!(
            differences.is_empty(),
            "{} differs from the headers:\n{}",
            set.output,
            differences.join("\n")
        );
        println!(
            "{}: {compared} sizes, alignments and offsets agree",
            set.output
        );
    }
    Ok(())
}

/// The fields of each struct and union, as (name, name of its type if that is a plain one).
type Records = BTreeMap<String, Vec<(String, String)>>;

fn records(types: &str) -> Result<Records> {
    let describe = |field: &syn::Field| {
        let type_name = match &field.ty {
            syn::Type::Path(path) => path.path.get_ident().map(ToString::to_string),
            _ => None,
        };
        Some((
            field.ident.as_ref()?.to_string(),
            type_name.unwrap_or_default(),
        ))
    };
    let record = |item: &syn::Item| match item {
        syn::Item::Struct(item) if item.generics.params.is_empty() => Some((
            item.ident.to_string(),
            item.fields.iter().filter_map(describe).collect(),
        )),
        syn::Item::Union(item) => Some((
            item.ident.to_string(),
            item.fields.named.iter().filter_map(describe).collect(),
        )),
        _ => None,
    };
    Ok(syn::parse_file(types)?
        .items
        .iter()
        .filter_map(record)
        .collect())
}

/// Every field of `record` as (Rust path, C path), through the records that have no name in C.
fn field_paths(records: &Records, record: &str) -> Vec<(String, String)> {
    let mut paths = Vec::new();
    for (name, type_name) in &records[record] {
        let anonymous = name.starts_with("__bindgen_anon");
        if name.starts_with("_bitfield") || name.starts_with("__bindgen_padding") {
            continue;
        }
        let c_name = if name == "type_" { "type" } else { name };
        if !anonymous {
            paths.push((name.clone(), c_name.to_owned()));
        }
        if type_name.contains("__bindgen_ty") {
            paths.extend(
                field_paths(records, type_name)
                    .into_iter()
                    .map(|(rust, c)| {
                        (
                            format!("{name}.{rust}"),
                            if anonymous {
                                c
                            } else {
                                format!("{c_name}.{c}")
                            },
                        )
                    }),
            );
        }
    }
    paths
}

/// Returns how many figures were compared, and those that differ.
fn compare(types: &str, header: &str) -> Result<(usize, Vec<String>)> {
    let (scratch, flags) = compiler_setup()?;
    let file = |name: &str| scratch.path().join(name);
    let cpp = || {
        let mut command = Command::new("c++");
        command
            .args(["-std=c++20", "-w"])
            .args(&flags)
            .arg(file("layout.cpp"));
        command
    };
    fs::write(file("layout.cpp"), header)?;
    let declarations = output_of(cpp().arg("-E"))?;
    let declared: HashSet<_> = declarations
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();

    let records = records(types)?;
    let (mut in_rust, mut in_cpp) = (String::new(), String::new());
    for (name, fields) in &records {
        let opaque = fields.iter().any(|(field, _)| field == "_unused");
        if opaque || !declared.contains(name.as_str()) {
            continue;
        }
        writeln!(
            in_rust,
            r#"println!("{name} size={{}}\n{name} align={{}}", size_of::<{name}>(), align_of::<{name}>());"#
        )?;
        writeln!(
            in_cpp,
            r#"printf("{name} size=%zu\n{name} align=%zu\n", sizeof({name}), alignof({name}));"#
        )?;
        for (rust, c) in field_paths(&records, name) {
            writeln!(
                in_rust,
                r#"println!("{name} {c}={{}}", std::mem::offset_of!({name}, {rust}));"#
            )?;
            writeln!(
                in_cpp,
                r#"[]<class T>(T*) {{ if constexpr (requires(T t) {{ t.{c}; }}) printf("{name} {c}=%zu\n", offsetof(T, {c})); }}(({name}*)0);"#
            )?;
        }
    }
    let import = "mod hip_sys { pub type hipStream_t = *mut u8; pub type hipEvent_t = *mut u8; }";
    fs::write(
        file("layout.rs"),
        format!("#![allow(warnings)]\n{import}\n{types}\nfn main() {{\n{in_rust}}}"),
    )?;
    fs::write(
        file("layout.cpp"),
        format!("#include <cstddef>\n#include <cstdio>\n{header}\nint main() {{\n{in_cpp}}}"),
    )?;
    output_of(
        Command::new("rustc")
            .args(["--edition", "2024", "-o"])
            .args([file("rust"), file("layout.rs")]),
    )?;
    output_of(cpp().arg("-o").arg(file("cpp")))?;

    let [from_rust, from_cpp] =
        ["rust", "cpp"].map(|name| output_of(&mut Command::new(file(name))));
    let (from_rust, from_cpp) = (from_rust?, from_cpp?);
    let ours: HashSet<_> = from_rust.lines().collect();
    ensure!(
        records.is_empty() || !from_cpp.is_empty(),
        "no type was found in the headers"
    );
    let differences = from_cpp
        .lines()
        .filter(|line| !ours.contains(line))
        .map(|line| format!("{line} in C"));
    Ok((from_cpp.lines().count(), differences.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_field_type_is_found() {
        let header = "struct Pair { long first; int second; };";
        let rust = |first: &str| {
            format!("#[repr(C)] pub struct Pair {{ pub first: {first}, pub second: i32 }}")
        };
        assert_eq!(compare(&rust("i64"), header).unwrap(), (4, vec![]));
        let (_, differences) = compare(&rust("i32"), header).unwrap();
        assert_eq!(
            differences,
            [
                "Pair size=16 in C",
                "Pair align=8 in C",
                "Pair second=8 in C"
            ]
        );
    }
}
