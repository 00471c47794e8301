//! Weights in files of their own.

use std::fs;
use std::path::{Path, PathBuf};

use migraphx::{OnnxOptions, Program, Result};
use tempfile::TempDir;
use testkit::onnx::{Graph, Tensor, Type};

use crate::support::*;

const WEIGHTS: [f32; 4] = [1., 2., 3., 4.];

fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// A folder with `secret.bin`, and within it the model's folder with `data/w.bin`.
fn folders() -> (TempDir, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("mon modèle");
    write(
        &root.path().join("secret.bin"),
        bytemuck::cast_slice(&WEIGHTS),
    );
    write(&folder.join("data/w.bin"), bytemuck::cast_slice(&WEIGHTS));
    (root, folder)
}

fn model(entries: &[(&str, &str)]) -> Vec<u8> {
    holding(Tensor::without_data(Type::F32, &[2]).external(entries)).model()
}

fn load(folder: &Path, entries: &[(&str, &str)]) -> Result<Program> {
    write(&folder.join("model.onnx"), model(entries));
    Program::parse_onnx(folder.join("model.onnx"))
}

const FILE: (&str, &str) = ("location", "data/w.bin");

#[test]
fn sound_external_data_loads() {
    let (_root, folder) = folders();
    assert_eq!(values(load(&folder, &[FILE])), [1., 2.]);
    assert_eq!(
        values(load(
            &folder,
            &[("location", "./data/w.bin"), ("offset", "4")]
        )),
        [2., 3.]
    );
    assert_eq!(
        values(load(
            &folder,
            &[FILE, ("offset", "8"), ("length", "8"), ("checksum", "0")]
        )),
        [3., 4.]
    );
}

#[test]
fn missing_short_or_misdescribed_data_is_refused() {
    let (_root, folder) = folders();
    write(&folder.join("pointer.bin"), LFS_POINTER);
    let cases: [(&[_], _); 9] = [
        (
            &[("location", "absent.bin")],
            "\"absent.bin\": it cannot be read",
        ),
        (&[("location", "data")], "not a regular file"),
        (&[("location", "pointer.bin")], "git lfs pull"),
        (&[FILE, ("offset", "12")], "cut short at 16 bytes"),
        (
            &[FILE, ("offset", "18446744073709551615")],
            "cut short at 16 bytes",
        ),
        (&[FILE, ("offset", "-4")], "is not a number"),
        (
            &[FILE, ("offset", "0"), ("length", "4")],
            "its dimensions need 8",
        ),
        (&[FILE, ("length", "8"), ("offset", "0")], "by position"),
        (&[FILE, ("length", "8")], "by position"),
    ];
    for (entries, text) in cases {
        assert_invalid(load(&folder, entries), text);
    }
}

#[test]
fn data_outside_the_folder_is_refused() {
    let (root, folder) = folders();
    for location in [
        "../secret.bin",
        "data/../../secret.bin",
        root.path().join("secret.bin").to_str().unwrap(),
    ] {
        assert_invalid(
            load(&folder, &[("location", location)]),
            "outside the model's folder",
        );
    }
}

#[cfg(unix)]
#[test]
fn links_may_lead_only_into_the_folder_or_the_blobs_of_its_hub_cache() {
    use std::os::unix::fs::symlink;

    let (root, _) = folders();
    let snapshot = root.path().join("models--a--b/snapshots/0123/onnx");
    for repository in ["models--a--b", "models--other", "."] {
        write(
            &root.path().join(repository).join("blobs/weights"),
            bytemuck::cast_slice(&WEIGHTS),
        );
    }
    write(
        &root.path().join("models--a--b/blobs/model"),
        model(&[("location", "w.bin")]),
    );
    fs::create_dir_all(&snapshot).unwrap();
    symlink("../../../blobs/model", snapshot.join("model.onnx")).unwrap();
    let linked_to = |target: &str| {
        symlink(target, snapshot.join("w.bin")).unwrap();
        let program = Program::parse_onnx(snapshot.join("model.onnx"));
        fs::remove_file(snapshot.join("w.bin")).unwrap();
        program
    };
    assert_eq!(values(linked_to("../../../blobs/weights")), [1., 2.]);
    symlink(
        "../../blobs/weights",
        root.path().join("models--a--b/blobs/shared"),
    )
    .unwrap();
    assert_eq!(values(linked_to("../../../blobs/shared")), [1., 2.]);
    assert_invalid(linked_to("../../../../secret.bin"), "outside");
    assert_invalid(
        linked_to("../../../../models--other/blobs/weights"),
        "outside",
    );
}

#[test]
fn a_buffer_needs_its_folder_named() {
    let (_root, folder) = folders();
    let options = OnnxOptions::new();
    assert_invalid(
        Program::parse_onnx_buffer(&model(&[FILE]), &options),
        "name the folder",
    );
    assert_eq!(
        values(Program::parse_onnx_buffer(
            &model(&[FILE]),
            &options.external_data_folder(folder.join(""))
        )),
        [1., 2.]
    );
}

#[test]
fn external_indices_are_checked_too() {
    let (_root, folder) = folders();
    write(&folder.join("i.bin"), 3i64.to_le_bytes());
    let indices = Tensor::without_data(Type::I64, &[1]).external(&[("location", "i.bin")]);
    let graph: Graph = with_x(&[3])
        .initializer("i", indices)
        .op("Gather", &["x", "i"], "y");
    let options = OnnxOptions::new().external_data_folder(folder);
    assert_invalid(
        Program::parse_onnx_buffer(&graph.model(), &options),
        "3 is outside the range -3 to 2",
    );
}
