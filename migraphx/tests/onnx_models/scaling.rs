//! What the check allocates, counted by an allocator that MIGraphX's own memory does not go through.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use migraphx::{DataType, OnnxOptions, Program, ProgramBuilder, Shape, Target};
use testkit::onnx::{Graph, Tensor, Type};

use crate::support::*;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocated_by<T>(load: impl Fn() -> migraphx::Result<T>) -> usize {
    // The first call in a process loads the library.
    parse(&holding(ones(&[1]))).unwrap();
    let before = ALLOCATED.get();
    load().unwrap();
    ALLOCATED.get() - before
}

#[test]
fn weights_are_not_copied() {
    const COUNT: usize = 1 << 20;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("w.bin"), vec![0; 4 * COUNT]).unwrap();
    let [floats, integers] =
        [Type::F32, Type::I32].map(|element| Tensor::without_data(element, &[COUNT as i64]));
    let model = holding(floats.clone().raw_data(&vec![0; 4 * COUNT]))
        .initializer("quantised", integers.raw_data(&vec![0; 4 * COUNT]))
        .initializer("typed", floats.clone().float_data(&vec![0.; COUNT]))
        .initializer("external", floats.external(&[("location", "w.bin")]))
        .model();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, &model).unwrap();
    let options = OnnxOptions::new().external_data_folder(folder.path());
    for bytes in [
        allocated_by(|| Program::parse_onnx(&path)),
        allocated_by(|| Program::parse_onnx_buffer(&model, &options)),
    ] {
        assert!((1..100_000).contains(&bytes), "{bytes} bytes");
    }
}

#[test]
fn ten_times_the_nodes_take_about_ten_times_the_memory() {
    let [small, large] = [200, 2000].map(|layers: usize| {
        let layer = |graph: Graph, index: usize| {
            let weights = format!("w{index}");
            graph.initializer(&weights, ones(&[4])).op(
                "Add",
                &[&index.to_string(), &weights],
                &(index + 1).to_string(),
            )
        };
        let model = (0..layers)
            .fold(Graph::new().input("0", Type::F32, &[4]), layer)
            .output(&layers.to_string())
            .model();
        allocated_by(|| Program::parse_onnx_buffer(&model, &OnnxOptions::new()))
    });
    assert!(large < 13 * small, "{small} and {large} bytes");
}

#[test]
fn ten_times_the_instructions_take_about_ten_times_the_memory() {
    let [small, large] = [100, 1000].map(|count| {
        allocated_by(|| {
            let builder = ProgramBuilder::new()?;
            let main = builder.main_module();
            let x = main.add_parameter("x", &Shape::new(DataType::F32, &[4])?)?;
            let y = (0..count).try_fold(x, |last, _| main.add_instruction("neg", &[last]))?;
            main.add_return(&[y])?;
            builder.build()?.compile(Target::Ref)
        })
    });
    assert!(large < 13 * small, "{small} and {large} bytes");
}
