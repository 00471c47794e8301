//! The exit statuses and the messages.

use std::fs;

use tempfile::TempDir;
use testkit::onnx::{Graph, Tensor, Type};

/// A model of `z - a`, whose inputs are not in alphabetical order, and data for it.
struct Case(TempDir);

impl Case {
    fn new(expected: Tensor) -> Self {
        let case = Self(TempDir::with_prefix("données d'essai ").unwrap());
        let graph = Graph::new()
            .symbolic_input("z", Type::F32, &["batch"])
            .input("a", Type::F32, &[])
            .op("Sub", &["z", "a"], "y")
            .output("y");
        case.write("model.onnx", graph.model());
        case.write("input_0.pb", Tensor::new(&[2], &[5f32, f32::NAN]));
        case.write("input_1.pb", Tensor::scalar(2f32));
        case.write("output_0.pb", expected);
        case
    }

    fn sound() -> Self {
        Self::new(Tensor::new(&[2], &[3.001f32, f32::NAN]))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// `DIR` in an argument stands for the case's folder.
    #[track_caller]
    fn expect(&self, arguments: &str, status: u8, text: &str) {
        let folder = self.0.path().to_str().unwrap();
        let arguments = arguments
            .split_whitespace()
            .map(|word| word.replace("DIR", folder).into());
        let (mut out, mut errors) = (Vec::new(), Vec::new());
        let actual = super::status(arguments, &mut out, &mut errors);
        let [out, errors] = [out, errors].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(actual, status, "{out}{errors}");
        assert!(
            if status == 1 { &errors } else { &out }.contains(text),
            "{out}{errors}"
        );
    }
}

const WITH_DATA: &str = "DIR/model.onnx --data DIR/";

#[test]
fn runs_on_generated_inputs() {
    for text in ["input  z: ", "output y: ", "y = ["] {
        Case::sound().expect("DIR/model.onnx --target ref", 0, text);
    }
}

#[test]
fn generated_integers_are_ones_where_the_model_allows() {
    let case = Case::sound();
    for (table, text) in [(&[5f32, 6., 7.][..], "y = [6]"), (&[5.], "y = [5]")] {
        let table = Tensor::new(&[table.len() as i64], table);
        let graph = Graph::new()
            .input("id", Type::I64, &[1])
            .initializer("table", table);
        case.write(
            "model.onnx",
            graph
                .op("Gather", &["table", "id"], "y")
                .output("y")
                .model(),
        );
        case.expect("DIR/model.onnx", 0, text);
    }
}

#[test]
fn matching_data_gives_0() {
    Case::sound().expect(WITH_DATA, 0, "y matches");
}

#[test]
fn other_values_types_or_lengths_give_2() {
    for (expected, text) in [
        (Tensor::new(&[2], &[3.01f32, f32::NAN]), "element 0 is 3,"),
        (
            Tensor::new(&[2], &[f32::INFINITY, f32::NAN]),
            "1 of 2 values differ",
        ),
        (Tensor::new(&[2], &[3f32, 0.]), "element 1 is NaN"),
        (Tensor::new(&[2], &[3f64, f64::NAN]), "was expected"),
        (Tensor::new(&[1, 2], &[3f32, f32::NAN]), "was expected"),
    ] {
        Case::new(expected).expect(WITH_DATA, 2, text);
    }
}

#[test]
fn large_integers_are_compared_exactly() {
    let [one, other] = [1i64 << 60, (1 << 60) + 1].map(rocm::migraphx::Argument::scalar);
    assert!(super::compare::difference(&one, &other).unwrap().is_some());
    assert!(super::compare::difference(&one, &one).unwrap().is_none());
}

#[test]
fn a_wrong_command_line_gives_1() {
    let case = Case::sound();
    case.expect("", 1, "usage:");
    case.expect("DIR/model.onnx --fast", 1, "unexpected argument --fast");
    case.expect("DIR/model.onnx --data", 1, "--data needs a value");
    case.expect("DIR/model.onnx --target tpu", 1, "no target `tpu`");
    case.expect("DIR/absent.onnx", 1, "absent.onnx");
    case.expect("--help", 0, "usage:");
}

#[test]
fn damaged_missing_or_surplus_files_give_1() {
    let case = Case::sound();
    case.expect("DIR/model.onnx --data DIR/absent", 1, "input_0.pb");
    case.write("output_1.pb", Tensor::scalar(1f32));
    case.expect(WITH_DATA, 1, "output_1.pb is one too many");
    case.write("input_0.pb", Tensor::new(&[3], &[1f32]));
    case.expect(WITH_DATA, 1, "it holds 4 bytes");
    case.write("model.onnx", "");
    case.expect(WITH_DATA, 1, "it is empty");
}

#[test]
fn the_cosine_tells_directions_apart() -> crate::Result<()> {
    let vector =
        |values: &[f32]| rocm::migraphx::Argument::from_vec(&[values.len()], values.to_vec());
    let cosine = |other: &[f32]| crate::compare::cosine(&vector(&[3.0, 4.0])?, &vector(other)?);
    assert_eq!([cosine(&[6.0, 8.0])?, cosine(&[4.0, 3.0])?], [1.0, 0.96]);
    assert!(cosine(&[3.0])?.is_nan());
    Ok(())
}
