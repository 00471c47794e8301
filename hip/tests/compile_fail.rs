//! Misuse that must not compile. What fails at run time instead is in `runtime/misuse.rs`.

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn handles_cross_threads() {
    fn shareable<T: Send + Sync + std::fmt::Debug>() {}
    shareable::<(
        hip::Device,
        hip::Properties,
        hip::Stream,
        hip::Event,
        hip::Completion,
        hip::Error,
    )>();
    shareable::<(
        hip::DeviceBuffer<f32>,
        hip::PinnedBuffer<f32>,
        hip::GlobalBuffer<f32>,
        hip::MemoryPool,
    )>();
    shareable::<(
        hip::DeviceSlice<f32>,
        hip::DeviceSliceMut<f32>,
        hip::HostViewMut<f32>,
        hip::Access,
    )>();
    shareable::<(
        hip::CodeObject,
        hip::Module,
        hip::Kernel<(hip::Out<f32>,)>,
        hip::Graph,
        hip::GraphExec,
    )>();
}
