//! Tensors in DLPack's form, to and from a producer that is written here as C would be.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use hip::dlpack::sys::{self, DLManagedTensorVersioned, DLTensor};
use hip::dlpack::{Element, Tensor};
use hip::{Allocator, DeviceBuffer, ErrorKind, Result, Stream};
use testkit::softgpu;

use crate::support::{Mix, PATIENCE, delayed, device, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["dlpack" =>
        the_structs_have_the_layout_of_dlpack_h,
        an_export_is_ordered_and_freed_by_its_deleter,
        an_export_can_be_deleted_during_a_capture,
        an_import_is_ordered_and_deleted_once,
        a_producer_s_deleter_is_kept_out_of_callbacks,
        a_refused_tensor_is_deleted_once,
        shapes_are_checked,
    ]
}

fn the_structs_have_the_layout_of_dlpack_h() {
    use std::mem::offset_of;
    assert_eq!(
        [
            offset_of!(DLTensor, ndim),
            offset_of!(DLTensor, dtype),
            offset_of!(DLTensor, byte_offset)
        ],
        [16, 20, 40]
    );
    assert_eq!(
        [
            offset_of!(DLManagedTensorVersioned, deleter),
            offset_of!(DLManagedTensorVersioned, dl_tensor)
        ],
        [16, 32]
    );
    assert_eq!(offset_of!(sys::DLManagedTensor, deleter), 56);
}

/// Another library's tensor over `memory`, and the count of its deletions.
fn foreign(
    memory: &DeviceBuffer<u32>,
    shape: &[i64],
    change: impl FnOnce(&mut DLManagedTensorVersioned),
) -> (*mut DLManagedTensorVersioned, Arc<AtomicUsize>) {
    unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
        // SAFETY: the context is the count. Nothing is freed, so that a second call is counted.
        unsafe { &*(*tensor).manager_ctx.cast::<AtomicUsize>() }.fetch_add(1, Relaxed);
    }
    let deletions = Arc::<AtomicUsize>::default();
    let is_amd = hip::sys::library().is_ok();
    let tensor = Box::leak(Box::new(DLManagedTensorVersioned {
        major: 1,
        minor: 1,
        manager_ctx: Arc::into_raw(deletions.clone()).cast_mut().cast(),
        deleter: Some(delete),
        flags: 0,
        dl_tensor: DLTensor {
            data: memory.as_raw().cast(),
            device_type: if is_amd {
                sys::DEVICE_ROCM
            } else {
                sys::DEVICE_CUDA
            },
            device_id: 0,
            ndim: shape.len() as i32,
            dtype: u32::DATA_TYPE,
            shape: shape.to_vec().leak().as_mut_ptr(),
            strides: null_mut(),
            byte_offset: 0,
        },
    }));
    change(tensor);
    (tensor, deletions)
}

/// A second view of `memory` that the ordering model does not connect with the first.
///
/// # Safety
/// The memory outlives it, and the caller orders the two.
unsafe fn unconnected(address: *mut u32, len: usize) -> DeviceBuffer<u32> {
    // SAFETY: the caller vouches for the memory.
    unsafe { DeviceBuffer::borrow_raw(device(), address, len) }
}

fn an_export_is_ordered_and_freed_by_its_deleter() {
    delayed(|| {
        let (ours, theirs, mix) = (stream(), stream(), Mix::load(device())?);
        let (ones, mut out) = (ours.upload(&[1; 6])?, theirs.zeros(6)?);
        let live = || softgpu::counters().map(|counters| counters.live_allocations);
        let mut expected = 0;
        for _ in 0..8 {
            let mut buffer = ours.upload(&[1; 6])?;
            mix.launch(&ours, &ones, &ones, &mut buffer)?;
            let address = buffer.as_raw();
            let raw = Tensor::new(buffer, &[2, 3], &theirs)?.into_raw_legacy();
            // SAFETY: this reads the tensor and deletes it once, as a consumer does.
            unsafe {
                let tensor = (*raw).dl_tensor;
                assert_eq!((tensor.data, tensor.ndim), (address.cast(), 2));
                assert_eq!(
                    [*tensor.shape, *tensor.shape.add(1), *tensor.strides],
                    [2, 3, 3]
                );
                let view = unconnected(address, 6);
                mix.launch(&theirs, &view, &view, &mut out)?;
                std::mem::forget(view);
                let before = live();
                (*raw).deleter.unwrap()(raw);
                assert_eq!(live(), before.map(|count| count - 1));
            }
            expected = Mix::expected(6, 6, expected);
        }
        assert_eq!(theirs.download(&out)?, [expected; 6]);
        Ok(())
    });
}

/// A garbage collector deletes a tensor at any time, and the consumer's work is in no graph.
fn an_export_can_be_deleted_during_a_capture() {
    delayed(|| {
        let (ours, theirs, mix) = (stream(), stream(), Mix::load(device())?);
        let (allocator, mut out) = (Allocator::new(device()), theirs.zeros(6)?);
        let buffer = allocator.upload(&ours, &[1; 6])?;
        let address = buffer.as_raw();
        let tensor = Tensor::new(buffer, &[6], &theirs)?;
        theirs.synchronize()?;
        // SAFETY: the tensor is alive, and is deleted behind this work.
        let view = unsafe { unconnected(address, 6) };
        mix.launch(&theirs, &view, &view, &mut out)?;
        std::mem::forget(view);

        let capture = theirs.begin_capture()?;
        drop(tensor);
        drop(capture);
        let next = allocator.upload(&ours, &[9u32; 6])?;
        assert_eq!(next.as_raw(), address);
        assert_eq!(theirs.download(&out)?, [Mix::expected(1, 1, 0); 6]);
        Ok(())
    });
}

/// Most deleters call `hipFree`, which never returns there.
fn a_producer_s_deleter_is_kept_out_of_callbacks() -> Result<()> {
    type Answer = mpsc::Sender<Result<()>>;
    unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
        // SAFETY: the context is the box below, and this is called once.
        let answer = unsafe { Box::from_raw((*tensor).manager_ctx.cast::<Answer>()) };
        let _ = answer.send(hip::Device::current().map(drop));
    }
    let (stream, (answer, answered)) = (stream(), mpsc::channel::<Result<()>>());
    let memory = stream.zeros(1)?;
    let (raw, _) = foreign(&memory, &[1], |tensor| {
        tensor.manager_ctx = Box::into_raw(Box::new(answer)).cast();
        tensor.deleter = Some(delete);
    });
    // SAFETY: the tensor is ready on that stream.
    let tensor = unsafe { Tensor::from_raw(raw, &stream) }?;
    stream.callback(move || drop(tensor))?;
    answered.recv_timeout(PATIENCE).unwrap()
}

fn an_import_is_ordered_and_deleted_once() {
    delayed(|| {
        let (ours, theirs, mix) = (stream(), stream(), Mix::load(device())?);
        let (ones, mut memory) = (ours.upload(&[1; 8])?, theirs.zeros(8)?);
        let mut expected = 0;
        for _ in 0..8 {
            mix.launch(&theirs, &ones, &ones, &mut memory)?;
            let (raw, deletions) = foreign(&memory, &[2, 2], |tensor| {
                tensor.dl_tensor.strides = vec![1, 5].leak().as_mut_ptr();
                tensor.dl_tensor.byte_offset = 4;
            });
            // SAFETY: the tensor is ready on that stream, and the drop below waits for our work.
            let tensor = unsafe {
                let legacy = Tensor::from_raw(raw, &theirs)?.into_raw_legacy();
                Tensor::from_raw_legacy(legacy, &theirs)
            }?;
            assert!(tensor.strides() == [1, 5] && !tensor.is_contiguous());
            let mut buffer = tensor.into_buffer::<u32>()?;
            assert_eq!(
                (buffer.as_raw(), buffer.len()),
                (memory.as_raw().wrapping_add(1), 7)
            );
            mix.launch(&ours, &ones, &ones, &mut buffer)?;
            assert_eq!(deletions.load(Relaxed), 0);
            drop(buffer);
            assert_eq!(deletions.load(Relaxed), 1);
            expected = Mix::expected(1, 1, Mix::expected(1, 1, expected));
        }
        assert_eq!(theirs.download(&memory)?[1..], [expected; 7]);
        Ok(())
    });
}

fn a_refused_tensor_is_deleted_once() -> Result<()> {
    use ErrorKind::{DeviceMismatch, InvalidValue, NotSupported};
    type Change = fn(&mut DLManagedTensorVersioned);
    let stream = stream();
    let memory = stream.upload(&[4, 5])?;
    let cases: [(&[i64], Change, _, _); 10] = [
        (&[2], |t| t.major = 2, NotSupported, "DLPack 2"),
        (
            &[2],
            |t| t.dl_tensor.device_type = 1,
            DeviceMismatch,
            "(1, 0)",
        ),
        (
            &[2],
            |t| t.dl_tensor.device_id = 1,
            DeviceMismatch,
            "move it",
        ),
        (
            &[2],
            |t| t.dl_tensor.ndim = -1,
            InvalidValue,
            "-1 dimensions",
        ),
        (&[-2], |_| (), InvalidValue, "negative"),
        (&[1 << 40, 1 << 40], |_| (), InvalidValue, "larger than any"),
        (&[1 << 62], |_| (), InvalidValue, "cannot have"),
        (
            &[1],
            |t| t.dl_tensor.byte_offset = 1,
            InvalidValue,
            "aligned",
        ),
        (
            &[2],
            |t| t.dl_tensor.dtype = f32::DATA_TYPE,
            InvalidValue,
            "not u32",
        ),
        (
            &[2],
            |t| t.flags = sys::FLAG_READ_ONLY,
            InvalidValue,
            "read-only",
        ),
    ];
    for (shape, change, kind, words) in cases {
        let (raw, deletions) = foreign(&memory, shape, change);
        // SAFETY: what is wrong with the tensor is found before its memory is touched.
        let taken = unsafe { Tensor::from_raw(raw, &stream) }.and_then(Tensor::into_buffer::<u32>);
        refused(taken, kind, words);
        assert_eq!(deletions.load(Relaxed), 1, "{words}");
    }
    let (raw, _) = foreign(&memory, &[2], |tensor| tensor.flags = sys::FLAG_READ_ONLY);
    // SAFETY: the tensor is ready, and its memory outlives it.
    let values = unsafe { Tensor::from_raw(raw, &stream) }?.into_read_only::<u32>()?;
    assert_eq!(stream.download(&values)?, [4, 5]);
    Ok(())
}

fn shapes_are_checked() -> Result<()> {
    let stream = stream();
    let offer = |stream: &Stream, shape: &[usize], strides: &[usize]| {
        Tensor::with_strides(stream.zeros::<u32>(6)?, shape, strides, stream)
    };
    for (shape, strides, len) in [
        (&[][..], &[][..], 1),
        (&[0, 9], &[9, 1], 0),
        (&[100, 6], &[0, 1], 6),
    ] {
        assert_eq!(
            offer(&stream, shape, strides)?.into_buffer::<u32>()?.len(),
            len
        );
    }
    refused(
        offer(&stream, &[2, 3], &[4, 1]),
        ErrorKind::OutOfBounds,
        "spans 7",
    );
    refused(
        offer(&stream, &[2, 3], &[1]),
        ErrorKind::InvalidValue,
        "1 strides",
    );
    refused(
        offer(&stream, &[usize::MAX], &[0]),
        ErrorKind::InvalidValue,
        "larger",
    );
    let empty = Tensor::new(stream.zeros::<f32>(0)?, &[3, 0], &stream)?;
    assert!(empty.is_contiguous() && empty.into_buffer::<f32>()?.is_empty());
    Ok(())
}
