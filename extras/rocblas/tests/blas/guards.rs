//! What rocBLAS would crash on or get wrong is an error, and the handle works afterwards.

use std::fmt::Debug;
use std::fs;

use rocblas::ErrorKind::{self, *};
use rocblas::hip::{Access, Device, DeviceBuffer, Stream, sys as hip_sys};
use rocblas::{
    Complex32, Diagonal, Handle, HandleOptions, Layout, Matrix, MatrixMut, Result, Side, Triangle,
    Vector, VectorMut, sys,
};
use testkit::{Trial, skip};

use crate::checks::{self, Level1};
use crate::host::{Op, Place, Rig, z};

#[track_caller]
fn refused<T: Debug>(outcome: Result<T>, kind: ErrorKind, text: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "{error:?}"
    );
}

fn still_works(rig: &Rig) -> Result<()> {
    checks::gemm::<f32, f32>(
        rig,
        [Place::blas(Op::N, 5, 5, 0); 3],
        (z(2.0, 0.0), z(3.0, 0.0)),
    )?;
    checks::level1::<f32>(rig, Level1::Dot, 100, (1, 2), z(1.0, 0.0))
}

fn a_view_cannot_reach_past_its_slice() -> Result<()> {
    let rig = Rig::new()?;
    let mut data = rig.stream().zeros::<f32>(11)?;
    let padded = Layout::row_major(3, 3).stride(4);
    Matrix::new(&data, padded)?;
    refused(
        Matrix::new(data.slice(1..)?, padded),
        BufferTooSmall,
        "3 × 3 needs 11 elements, but the slice has 10",
    );
    refused(
        MatrixMut::column_major(&mut data, 3, 4),
        BufferTooSmall,
        "needs 12",
    );
    refused(
        Matrix::new(&data, Layout::row_major(2, 2).batch(3)),
        BufferTooSmall,
        "3 of 2 × 2",
    );
    refused(
        Matrix::new(&data, padded)?.block(1..4, 0..1),
        ShapeMismatch,
        "rows 1..4",
    );
    Vector::strided(&data, 3, 5)?;
    refused(Vector::strided(&data, 3, 6), BufferTooSmall, "needs 13");
    refused(
        VectorMut::strided(&mut data, 12, 1),
        BufferTooSmall,
        "needs 12",
    );
    still_works(&rig)
}

fn sizes_do_not_wrap() -> Result<()> {
    let rig = Rig::new()?;
    let data = rig.stream().zeros::<f32>(4)?;
    let (one, most) = (Layout::row_major(2, 2), i32::MAX as usize);
    for layout in [
        Layout::row_major(1 << 32, 0),
        Layout::row_major(1 << 63, 2),
        one.stride(usize::MAX),
        one.stride(1 << 32).batch(2),
        one.batch((1 << 32) + 1).batch_stride(0),
        one.batch(2).batch_stride(1 << 32),
    ] {
        refused(Matrix::new(&data, layout), TooLarge, "32-bit");
    }
    let largest = Layout::row_major(most, most).batch(most).batch_stride(most);
    refused(Matrix::new(&data, largest), BufferTooSmall, "needs");
    refused(
        Vector::strided(&data, (1 << 63) + 1, 2),
        TooLarge,
        "addresses",
    );
    still_works(&rig)
}

/// BLAS would take the length for a negative one, and do nothing.
fn a_vector_of_two_billion_elements_is_refused() {
    testkit::isolated(&[(testkit::softgpu::MEMORY_MIB, "16384")], || {
        let rig = Rig::new().unwrap();
        // SAFETY: nothing reads it.
        let Ok(mut long) = (unsafe { DeviceBuffer::<f32>::uninit(rig.blas.device(), 1 << 31) })
        else {
            skip("needs a device with more than 8 GiB");
        };
        refused(
            rig.blas.scal(2.0, &mut long),
            TooLarge,
            "length is 2147483648",
        );
        still_works(&rig).unwrap();
    });
}

fn an_output_cannot_overlap_itself() -> Result<()> {
    let rig = Rig::new()?;
    let mut data = rig.stream().zeros::<f32>(100)?;
    let pair = Layout::row_major(2, 3).batch(2);
    for layout in [
        pair.batch_stride(0),
        pair.batch_stride(5),
        pair.stride(5).batch_stride(3),
        pair.stride(6).batch_stride(2),
    ] {
        Matrix::new(&data, layout)?;
        refused(MatrixMut::new(&mut data, layout), InvalidValue, "lie apart");
    }
    MatrixMut::new(&mut data, pair.stride(6).batch_stride(3))?;
    refused(
        MatrixMut::new(&mut data, Layout::row_major(2, 3).stride(2)),
        InvalidValue,
        "at least 3",
    );
    refused(
        VectorMut::strided(&mut data, 2, 0),
        InvalidValue,
        "at least 1",
    );
    still_works(&rig)
}

fn shapes_must_fit() -> Result<()> {
    let rig = Rig::new()?;
    let (blas, input, mut output) = (
        &rig.blas,
        rig.stream().zeros::<f32>(64)?,
        rig.stream().upload(&[7.0f32; 64])?,
    );
    let a = |rows, columns, count| {
        Matrix::new(&input, Layout::row_major(rows, columns).batch(count)).unwrap()
    };
    let x = |len| input.slice(..len).unwrap();
    macro_rules! c {
        ($rows:expr, $columns:expr, $count:expr) => {
            MatrixMut::new(
                &mut output,
                Layout::row_major($rows, $columns).batch($count),
            )?
        };
    }
    let text = "gemm: the product of a (2 × 3) and b (2 × 3) cannot be c (2 × 3)";
    refused(
        blas.matmul(a(2, 3, 1), a(2, 3, 1), c!(2, 3, 1)),
        ShapeMismatch,
        text,
    );
    let how = |a, b| blas.trsm(Side::Right, Triangle::Lower, Diagonal::Unit, 1.0, a, b);
    refused(how(a(2, 2, 1), c!(2, 3, 1)), ShapeMismatch, "a 3 × 3");
    for outcome in [
        blas.matmul(a(2, 3, 1), a(3, 4, 1), c!(3, 4, 1)),
        blas.matmul(a(2, 3, 1), a(3, 4, 1), c!(2, 5, 1)),
        blas.matmul(a(2, 2, 2), a(2, 2, 3), c!(2, 2, 3)),
        blas.matmul(a(2, 2, 3), a(2, 2, 2), c!(2, 2, 3)),
        blas.matmul(a(2, 2, 2), a(2, 2, 2), c!(2, 2, 1)),
        blas.gemv(1.0, a(2, 3, 1), x(2), 0.0, output.slice_mut(..2)?),
        blas.gemv(1.0, a(2, 3, 1), x(3), 0.0, output.slice_mut(..3)?),
        blas.gemv(1.0, a(2, 3, 2), x(3), 0.0, output.slice_mut(..2)?),
        blas.ger(1.0, x(3), x(2), c!(2, 3, 1)),
        blas.trsm(
            Side::Left,
            Triangle::Lower,
            Diagonal::Unit,
            1.0,
            a(2, 2, 1),
            c!(2, 3, 2),
        ),
        blas.syrk(Triangle::Lower, 1.0, a(2, 3, 1), 0.0, c!(3, 3, 1)),
        blas.geam(1.0, a(2, 3, 1), 1.0, a(3, 2, 1), c!(2, 3, 1)),
        blas.axpy(1.0, x(3), &mut output),
        blas.copy(x(3), &mut output),
        blas.dot(x(3), x(4)).map(drop),
        blas.nrm2_into(x(3), output.slice_mut(..0)?),
        blas.dot_into(x(3), x(3), &mut output),
    ] {
        refused(outcome, ShapeMismatch, "");
    }
    assert_eq!(rig.stream().download(&output)?, [7.0; 64]);
    still_works(&rig)
}

fn a_complex_slice_must_be_aligned() -> Result<()> {
    let rig = Rig::new()?;
    let parts = rig.stream().zeros::<f32>(9)?;
    let shifted = parts.slice(1..)?.cast::<Complex32>()?;
    refused(
        Matrix::row_major(shifted, 2, 2),
        InvalidValue,
        "multiple of 8",
    );
    refused(rig.blas.nrm2(shifted), InvalidValue, "multiple of 8");
    still_works(&rig)
}

fn blocks_are_parts_of_each_matrix() -> Result<()> {
    let rig = Rig::new()?;
    let (values, mut out) = (
        rig.stream()
            .upload(&[1.0f32, 2., 3., 4., 5., 6., 7., 8., 9.])?,
        rig.stream().zeros::<f32>(8)?,
    );
    let a = Matrix::row_major(&values, 3, 3)?;
    let mut c = MatrixMut::new(&mut out, Layout::column_major(2, 2).batch(2))?;
    rig.blas.matmul(
        a.block(1..3, 1..3)?,
        a.t().block(1..3, 2..3)?,
        c.reborrow().block(0..2, 1..2)?,
    )?;
    rig.blas.matmul(
        a.block(3..3, 0..3)?,
        a.block(0..3, 3..3)?,
        c.block(2..2, 2..2)?,
    )?;
    assert_eq!(
        rig.stream().download(&out)?,
        [0., 0., 94., 145., 0., 0., 94., 145.]
    );
    Ok(())
}

fn the_handles_device_is_made_current() -> Result<()> {
    let Ok(second) = Device::new(1) else {
        skip("needs two devices")
    };
    if second.arch()? != Device::new(0)?.arch()? {
        skip("needs two devices of one kind");
    }
    let (rig, elsewhere) = (
        Rig::on(second)?,
        Stream::new(Device::new(0)?)?.zeros::<f32>(4)?,
    );
    refused(
        rig.blas.nrm2(&elsewhere),
        DeviceMismatch,
        "nrm2: x is on device 0, but the handle is on device 1",
    );
    assert_eq!(rig.blas.enqueue(&[], |_, _| Device::current())??, second);
    still_works(&rig)?;
    assert_eq!(Device::current()?.id(), 0);
    Ok(())
}

/// With one device, HIP is not asked for the current one again.
fn a_lone_device_serves_new_threads_but_no_callback() {
    let only_the_first = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].map(|name| (name, "0"));
    testkit::isolated(&only_the_first, || {
        let rig = Rig::new().unwrap();
        let rig = std::thread::spawn(move || still_works(&rig).map(|()| rig));
        let Rig { blas, .. } = rig.join().unwrap().unwrap();
        let (stream, (sender, outcome)) = (blas.stream().clone(), std::sync::mpsc::channel());
        let mut x = stream.upload(&[1.0f32]).unwrap();
        stream
            .callback(move || sender.send((blas.scal(2.0, &mut x), blas, x)).unwrap())
            .unwrap();
        refused(outcome.recv().unwrap().0, Hip, "callback");
    });
}

fn without_kernels_the_error_names_the_architecture() {
    let check = || {
        let stream = Stream::new(Device::new(0).unwrap()).unwrap();
        let arch = stream.device().arch().unwrap();
        let text = format!("no kernels for {}", arch.split(':').next().unwrap());
        refused(Handle::new(&stream), NotSupported, &text);
    };
    require_amd();
    let folder = tempfile::Builder::new()
        .prefix("my résumé ")
        .tempdir()
        .unwrap();
    fs::write(folder.path().join("TensileLibrary_lazy_gfx10300.dat"), "").unwrap();
    testkit::isolated(
        &[("ROCBLAS_TENSILE_LIBPATH", folder.path().to_str().unwrap())],
        check,
    );
}

fn require_amd() {
    if sys::library().is_err_and(|error| error.kind() == sys::LoadErrorKind::OtherPlatform) {
        skip("needs AMD's rocBLAS");
    }
}

fn atomics_are_off_unless_asked_for() -> Result<()> {
    require_amd();
    let stream = Stream::new(Device::new(0)?)?;
    for allowed in [false, true] {
        let blas = match allowed {
            true => Handle::new_with(&stream, &HandleOptions::new().atomics(true))?,
            false => Handle::new(&stream)?,
        };
        let mut mode = sys::rocblas_atomics_mode(9);
        // SAFETY: the handle is alive, and the pointer is to a local.
        unsafe { sys::rocblas_get_atomics_mode(blas.as_raw(), &mut mode) }?;
        assert_eq!(mode.0, allowed.into());
    }
    Ok(())
}

fn a_call_that_needs_more_workspace_gets_it() -> Result<()> {
    for mut rig in [Rig::new()?, Rig::capturing()?] {
        rig.blas = Handle::new_with(rig.stream(), &HandleOptions::new().workspace_size(0))?;
        let places = [
            Place::blas(Op::N, 200, 200, 0),
            Place::blas(Op::N, 200, 130, 0),
        ];
        checks::trsm::<f32>(
            &rig,
            (Side::Left, Triangle::Lower, Diagonal::NonUnit),
            places,
            z(1.0, 0.0),
        )?;
        checks::level1::<f64>(&rig, Level1::Nrm2, 100_000, (1, 1), z(1.0, 0.0))?;
        still_works(&rig)?;
    }
    Ok(())
}

fn what_cannot_be_captured_leaves_the_capture_intact() -> Result<()> {
    let rig = Rig::new()?;
    let (stream, blas) = (rig.stream(), &rig.blas);
    let (mut x, mut norm) = (stream.upload(&[3.0f32, 4.0])?, stream.zeros::<f32>(1)?);
    let capture = stream.begin_capture()?;
    blas.scal(2.0, &mut x)?;
    refused(
        blas.nrm2(&x),
        Capture,
        "nrm2: a result on the host cannot be part of a graph",
    );
    refused(blas.iamax(&x), Capture, "iamax");
    refused(Handle::new(stream), Capture, "make it before");
    blas.nrm2_into(&x, &mut norm)?;
    let mut graph = capture.finish()?.instantiate()?;
    for expected in [10.0, 20.0] {
        graph.launch(stream)?;
        assert_eq!(stream.download(&norm)?, [expected]);
    }
    still_works(&rig)
}

fn a_handle_goes_to_c_and_back() -> Result<()> {
    let mut rig = Rig::new()?;
    let stream = rig.stream().clone();
    let mut x = stream.upload(&[1.0f32])?;
    let capture = stream.begin_capture()?;
    rig.blas.scal(2.0, &mut x)?;
    let graph = capture.finish()?;
    rig.blas = rig.blas.into_raw().unwrap_err();
    still_works(&rig)?;
    drop(graph);
    let raw = rig.blas.into_raw().unwrap();
    // SAFETY: the handle is ours now, and idle.
    rig.blas = unsafe {
        sys::rocblas_set_pointer_mode(raw, sys::rocblas_pointer_mode::rocblas_pointer_mode_device)?;
        Handle::from_raw(&stream, raw)
    }?;
    still_works(&rig)
}

fn an_unwrapped_function_is_captured_too() -> Result<()> {
    let rig = Rig::new()?;
    let mut x = rig.stream().upload(&[1.0f32, 2.0])?;
    let (capture, access) = (rig.stream().begin_capture()?, Access::write(&mut x));
    // SAFETY: the slice is declared, and has two elements.
    let scale = |raw, _: &_| unsafe { sys::rocblas_sscal(raw, 2, &3.0, access.as_ptr().cast(), 1) };
    assert_eq!(
        rig.blas.enqueue(&[access], scale)??,
        sys::rocblas_status::rocblas_status_success
    );
    let mut graph = capture.finish()?.instantiate()?;
    assert_eq!(rig.stream().download(&x)?, [1.0, 2.0]);
    graph.launch(rig.stream())?;
    assert_eq!(rig.stream().download(&x)?, [3.0, 6.0]);
    // SAFETY: takes no pointer.
    let last_error = unsafe { hip_sys::hipPeekAtLastError() }?;
    assert_eq!(last_error, hip_sys::hipError_t::hipSuccess);
    Ok(())
}

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["guards" =>
        a_view_cannot_reach_past_its_slice,
        sizes_do_not_wrap,
        a_vector_of_two_billion_elements_is_refused,
        an_output_cannot_overlap_itself,
        shapes_must_fit,
        a_complex_slice_must_be_aligned,
        blocks_are_parts_of_each_matrix,
        the_handles_device_is_made_current,
        a_lone_device_serves_new_threads_but_no_callback,
        without_kernels_the_error_names_the_architecture,
        atomics_are_off_unless_asked_for,
        a_call_that_needs_more_workspace_gets_it,
        what_cannot_be_captured_leaves_the_capture_intact,
        a_handle_goes_to_c_and_back,
        an_unwrapped_function_is_captured_too,
    ]
}
