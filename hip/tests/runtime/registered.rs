//! Host memory that the user owns.

use std::sync::Arc;

use hip::{Copy2d, Device, ErrorKind, In, Out, PinnedBuffer, RegisteredBuffer, Result, Stream};
use testkit::softgpu;

use crate::support::{Mix, alone, delayed, device, module, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["registered" =>
        kernels_copies_and_graphs_use_the_owner_s_memory,
        a_mapped_file_is_read_in_place,
        a_kernel_takes_a_read_only_buffer,
        memory_is_registered_once,
        the_owner_outlives_the_work_and_the_registration,
        an_empty_owner_will_do,
    ]
}

fn kernels_copies_and_graphs_use_the_owner_s_memory() {
    delayed(|| {
        let values = vec![1u32; 1001];
        let address = values.as_ptr();
        let mut buffer = RegisteredBuffer::register(device(), values)?;
        assert_eq!(buffer.read()?.as_ptr(), address);
        for device in Device::all()? {
            let (stream, mix) = (Stream::new(device)?, Mix::load(device)?);
            buffer.write()?.fill(1);
            let mut input = stream.zeros(1001)?;
            stream.copy(&buffer, &mut input)?;
            mix.launch(&stream, &input, &input, &mut buffer)?;
            stream.fill(buffer.slice_mut(1000..)?, 9)?;
            assert_eq!(buffer.read()?[998..], [6, 6, 9]);

            let rows = Copy2d::new(1, 2).target_pitch(999);
            let graph = stream.capture(|| stream.copy_2d(&input, &mut buffer, rows))?;
            let (mut exec, view) = (graph.instantiate()?, buffer.read()?);
            refused(exec.launch(&stream), ErrorKind::InUse, "viewing");
            drop(view);
            exec.launch(&stream)?;
            assert_eq!(buffer.read()?[998..], [6, 1, 9]);
        }
        Ok(())
    });
}

fn a_mapped_file_is_read_in_place() -> Result<()> {
    let (values, file) = (
        Vec::from_iter(0..70_001u32),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&file, hip::bytemuck::cast_slice(&values)).unwrap();
    // SAFETY: nothing changes the file.
    let mapped = unsafe { memmap2::Mmap::map(&std::fs::File::open(&file).unwrap()) }.unwrap();
    let weights = RegisteredBuffer::<u8>::register_read_only(device(), mapped)?;
    let (stream, tail) = (stream(), weights.as_slice().cast::<u32>()?.slice(69_990..)?);
    let (mut copied, mut out) = (stream.zeros::<u8>(weights.len())?, stream.zeros(11)?);
    stream.copy(&weights, &mut copied)?;
    Mix::load(device())?.launch(&stream, tail, tail, &mut out)?;
    assert_eq!(stream.download(copied.as_slice().cast::<u32>()?)?, values);
    assert_eq!(stream.download(&out)?[10], 210_000);
    Ok(())
}

fn a_kernel_takes_a_read_only_buffer() -> Result<()> {
    let (stream, mix) = (
        stream(),
        module().kernel::<(In<u32>, In<u32>, Out<u32>, u32, u32)>("mix")?,
    );
    let weights = RegisteredBuffer::register_read_only(device(), vec![2u32, 3])?;
    let mut out = stream.zeros(2)?;
    // SAFETY: the kernel touches two elements of each.
    unsafe {
        mix.launch(
            &stream,
            mix.config_for(2)?,
            (&weights, &weights, &mut out, 2, 0),
        )
    }?;
    assert_eq!(stream.download(&out)?, [6, 9]);
    Ok(())
}

struct Part(Arc<[u8]>, std::ops::Range<usize>);

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

fn memory_is_registered_once() -> Result<()> {
    let (stream, bytes) = (stream(), Arc::from_iter((0..=255).cycle().take(3 << 12)));
    let register =
        |range| RegisteredBuffer::register_read_only(device(), Part(Arc::clone(&bytes), range));
    let middle = register(5000..5100)?;
    for range in [5000..5100, 5099..6000, 0..5001, 0..9000] {
        refused(register(range), ErrorKind::InUse, "already");
    }
    // On the same page, and still usable when its neighbour is gone.
    let next = register(5100..5102)?;
    assert_eq!(stream.download(&middle)?, bytes[5000..5100]);
    drop(middle);
    assert_eq!(stream.download(&next)?, bytes[5100..5102]);
    drop(next);
    assert_eq!(stream.download(&register(0..9000)?)?, bytes[..9000]);
    assert_eq!(Arc::strong_count(&bytes), 1);

    let pinned = Box::leak(Box::new(PinnedBuffer::<u8>::zeros(device(), 64)?));
    let elements: &'static [u8] = Box::leak(Box::new(pinned.read()?));
    assert!(RegisteredBuffer::<u8>::register_read_only(device(), elements).is_err());
    assert_eq!(stream.download(&*pinned)?, [0; 64]);
    Ok(())
}

fn the_owner_outlives_the_work_and_the_registration() {
    delayed(|| {
        let (stream, bytes) = (stream(), Arc::<[u8]>::from([5; 100]));
        let mut out = stream.zeros(100)?;
        let live = || softgpu::counters().map(|counters| counters.live_registrations);
        let before = live();
        let buffer = RegisteredBuffer::register_read_only(device(), bytes.clone())?;
        let mut exec = stream
            .capture(|| stream.copy(&buffer, &mut out))?
            .instantiate()?;
        drop(buffer);
        assert_eq!(Arc::strong_count(&bytes), 2);
        assert!(before.is_none() || live() > before);
        exec.launch(&stream)?;
        drop(exec);
        assert_eq!(stream.download(&out)?, [5; 100]);
        assert_eq!(Arc::strong_count(&bytes), 1);
        Ok(())
    });
}

fn an_empty_owner_will_do() {
    alone(|| {
        let mut empty = RegisteredBuffer::<u64>::register(device(), Vec::new())?;
        stream().fill(&mut empty, 1)?;
        assert!(empty.as_raw().is_null() && empty.write()?.is_empty());
        Ok(())
    });
}
