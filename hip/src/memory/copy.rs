//! Copies, in every direction.

use std::ffi::c_void;

use bytemuck::Pod;
use hip_sys::{hipMemcpyKind, hipStream_t};

use super::buffer::DeviceBuffer;
use super::growable;
use super::slice::{DeviceSlice, DeviceSliceMut};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::call;
use crate::order::{CopyForm, Recording, Touch};
use crate::stream::{Access, Route, Stream};

/// The shape of a 2D copy, in elements. To start inside a matrix, slice it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Copy2d {
    width: usize,
    height: usize,
    source_pitch: usize,
    target_pitch: usize,
}

impl Copy2d {
    /// `height` rows of `width` elements, with no gaps between the rows on either side.
    pub fn new(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            source_pitch: width,
            target_pitch: width,
        }
    }

    /// The distance from one row's start to the next in the source.
    pub fn source_pitch(mut self, pitch: usize) -> Self {
        self.source_pitch = pitch;
        self
    }

    /// The distance from one row's start to the next in the target.
    pub fn target_pitch(mut self, pitch: usize) -> Self {
        self.target_pitch = pitch;
        self
    }

    /// How many of a side's `len` elements the copy spans.
    fn extent(self, side: &str, pitch: usize, len: usize) -> Result<usize> {
        let Self { width, height, .. } = self;
        if pitch < width {
            let message = format!("the {side}'s pitch, {pitch}, is less than the width, {width}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        let extent = if width == 0 || height == 0 {
            0
        } else {
            (height as u128 - 1) * pitch as u128 + width as u128
        };
        if extent > len as u128 {
            let message = format!(
                "{height} rows of {width} at a pitch of {pitch} span {extent} elements, but the {side} has {len}"
            );
            return Err(Error::new(ErrorKind::OutOfBounds, message));
        }
        Ok(extent as usize)
    }

    /// Whether a row at the address `source` or after shares a byte with one from `target` on.
    fn rows_meet(self, source: usize, target: usize, element: usize) -> bool {
        let (width, mut rows) = (self.width * element, (0, 0));
        while rows.0 < self.height && rows.1 < self.height {
            let from = source + rows.0 * self.source_pitch * element;
            let to = target + rows.1 * self.target_pitch * element;
            if from.abs_diff(to) < width {
                return true;
            }
            *(if from < to { &mut rows.0 } else { &mut rows.1 }) += 1;
        }
        false
    }
}

/// One end of a copy: our memory, or a slice that the caller lends for the length of the call.
#[derive(Clone, Copy)]
struct End<'a> {
    ptr: *mut c_void,
    len: usize,
    touch: Option<Touch<'a>>,
}

impl<'a> End<'a> {
    fn source<T: Pod>(slice: DeviceSlice<'a, T>) -> Self {
        Self {
            ptr: slice.as_raw().cast(),
            len: slice.len(),
            touch: Some(Access::read(slice).touch),
        }
    }

    fn target<T: Pod>(slice: DeviceSliceMut<'a, T>) -> Self {
        Self {
            ptr: slice.as_raw().cast(),
            len: slice.len(),
            touch: Some(Access::write(slice).touch),
        }
    }

    fn host_source<T: Pod>(slice: &'a [T]) -> Self {
        Self {
            ptr: slice.as_ptr().cast_mut().cast(),
            len: slice.len(),
            touch: None,
        }
    }

    fn host_target<T>(slice: &'a mut [T]) -> Self {
        Self {
            ptr: slice.as_mut_ptr().cast(),
            len: slice.len(),
            touch: None,
        }
    }

    fn is_remote_from(self, stream: &Stream) -> bool {
        self.touch
            .is_some_and(|touch| !touch.resource.is_local_to(stream.device()))
    }

    /// Unlike its plain copies, HIP's 2D ones neither arrange access to another device nor cross
    /// from one mapping of a growable buffer into the next.
    fn needs_rows_on(self, stream: &Stream) -> bool {
        self.is_remote_from(stream) || self.touch.is_some_and(growable::crosses_seam)
    }

    fn truncate(self, bytes: usize) -> Self {
        Self {
            touch: self.touch.map(|touch| Touch { bytes, ..touch }),
            ..self
        }
    }
}

/// Only views of a shared buffer can overlap.
fn require_apart(overlap: bool) -> Result<()> {
    if overlap {
        let message =
            "the source and the target of a copy share elements; copy through another buffer";
        return Err(Error::new(ErrorKind::InUse, message));
    }
    Ok(())
}

pub(super) fn require_same_length(source: usize, target: usize) -> Result<()> {
    if source != target {
        let message = format!("cannot copy {source} elements to a slice of {target}");
        return Err(Error::new(ErrorKind::LengthMismatch, message));
    }
    Ok(())
}

/// An empty vector with room for `len` elements, which are in memory already.
pub(super) fn host_vector<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        let message = format!("cannot allocate {} bytes on the host", len * size_of::<T>());
        Error::new(ErrorKind::OutOfMemory, message)
    })?;
    Ok(values)
}

impl Stream {
    /// Allocates a copy of `values` on the stream's device. It blocks until they are there;
    /// [`Allocator::upload`](crate::Allocator::upload) does not.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`] during a capture, which the allocator's upload can be part of.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the buffer is handed out.
        let mut buffer = unsafe { DeviceBuffer::uninit(self.device(), values.len()) }?;
        self.copy_from_host(values, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies `source` into a new vector, after the work that writes it. It blocks until then;
    /// [`start_download`](Self::start_download) does not.
    pub fn download<'a, T: Pod>(&self, source: impl Into<DeviceSlice<'a, T>>) -> Result<Vec<T>> {
        let source = source.into();
        let (mut values, len) = (host_vector::<T>(source.len())?, source.len());
        self.transfer(
            End::source(source),
            End::host_target(&mut values.spare_capacity_mut()[..len]),
            size_of::<T>(),
        )?;
        // SAFETY: the copy has written `len` elements, and any bytes are a `Pod`.
        unsafe { values.set_len(len) };
        Ok(values)
    }

    /// Enqueues a copy between buffers or views of equal length, of any kind and on any device.
    ///
    /// # Errors
    /// [`ErrorKind::LengthMismatch`], and [`ErrorKind::InUse`] if the two are shared views that
    /// overlap. [`ErrorKind::DeviceMismatch`] for another device's memory during a capture, or for
    /// a growable buffer of a device that cannot be a peer.
    #[doc(
        alias = "hipMemcpyAsync",
        alias = "hipMemcpyDtoDAsync",
        alias = "hipMemcpyPeerAsync"
    )]
    #[doc(alias = "hipMemcpyHtoDAsync", alias = "hipMemcpyDtoHAsync")]
    pub fn copy<'a, 'b, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'a, T>>,
        target: impl Into<DeviceSliceMut<'b, T>>,
    ) -> Result<()> {
        self.transfer(
            End::source(source.into()),
            End::target(target.into()),
            size_of::<T>(),
        )
    }

    /// Copies from an ordinary slice of equal length, and blocks until that is done. To copy
    /// without blocking, use [`write`](Self::write).
    ///
    /// # Errors
    /// [`ErrorKind::LengthMismatch`], and [`ErrorKind::Capture`] during a capture.
    #[doc(alias = "hipMemcpy", alias = "hipMemcpyHtoD")]
    pub fn copy_from_host<'a, T: Pod>(
        &self,
        source: &[T],
        target: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<()> {
        self.transfer(
            End::host_source(source),
            End::target(target.into()),
            size_of::<T>(),
        )
    }

    /// Copies to an ordinary slice of equal length, and blocks until that is done.
    ///
    /// # Errors
    /// [`ErrorKind::LengthMismatch`], and [`ErrorKind::Capture`] during a capture.
    #[doc(alias = "hipMemcpyDtoH")]
    pub fn copy_to_host<'a, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'a, T>>,
        target: &mut [T],
    ) -> Result<()> {
        self.transfer(
            End::source(source.into()),
            End::host_target(target),
            size_of::<T>(),
        )
    }

    /// As [`copy`](Self::copy), for rows with gaps between them.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`] if the rows reach past either slice, and
    /// [`ErrorKind::InvalidValue`] for a pitch below the width.
    #[doc(alias = "hipMemcpy2DAsync")]
    pub fn copy_2d<'a, 'b, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'a, T>>,
        target: impl Into<DeviceSliceMut<'b, T>>,
        shape: Copy2d,
    ) -> Result<()> {
        self.transfer_2d(
            End::source(source.into()),
            End::target(target.into()),
            size_of::<T>(),
            shape,
        )
    }

    /// As [`copy_from_host`](Self::copy_from_host), for rows with gaps between them.
    #[doc(alias = "hipMemcpy2D")]
    pub fn copy_2d_from_host<'a, T: Pod>(
        &self,
        source: &[T],
        target: impl Into<DeviceSliceMut<'a, T>>,
        shape: Copy2d,
    ) -> Result<()> {
        self.transfer_2d(
            End::host_source(source),
            End::target(target.into()),
            size_of::<T>(),
            shape,
        )
    }

    /// As [`copy_to_host`](Self::copy_to_host), for rows with gaps between them.
    pub fn copy_2d_to_host<'a, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'a, T>>,
        target: &mut [T],
        shape: Copy2d,
    ) -> Result<()> {
        self.transfer_2d(
            End::source(source.into()),
            End::host_target(target),
            size_of::<T>(),
            shape,
        )
    }

    fn transfer(&self, source: End<'_>, target: End<'_>, element: usize) -> Result<()> {
        require_same_length(source.len, target.len)?;
        let bytes = source.len * element;
        if let (Some(source), Some(target)) = (source.touch, target.touch) {
            require_apart(source.overlaps(target))?;
        }
        self.run_copy(source, target, bytes, |source, stream| {
            let kind = hipMemcpyKind::hipMemcpyDefault;
            // SAFETY: both ends have `bytes` bytes, and are apart.
            unsafe { call!(hipMemcpyAsync(target.ptr, source.ptr, bytes, kind, stream)) }?;
            Ok(CopyForm::Plain)
        })
    }

    fn transfer_2d(
        &self,
        source: End<'_>,
        target: End<'_>,
        element: usize,
        shape: Copy2d,
    ) -> Result<()> {
        let source =
            source.truncate(shape.extent("source", shape.source_pitch, source.len)? * element);
        let extent = shape.extent("target", shape.target_pitch, target.len)? * element;
        let target = target.truncate(extent);
        if let (Some(from), Some(to)) = (source.touch, target.touch) {
            require_apart(from.overlaps(to) && shape.rows_meet(from.start, to.start, element))?;
        }
        self.run_copy(source, target, extent, |source, stream| {
            // The extents bound every size here, except the pitch of a single row, which is unused.
            let (width, height) = (shape.width * element, shape.height);
            let bytes = |pitch: usize| if height == 1 { width } else { pitch * element };
            let (from, to, kind) = (
                bytes(shape.source_pitch),
                bytes(shape.target_pitch),
                hipMemcpyKind::hipMemcpyDefault,
            );
            if source.needs_rows_on(self) || target.needs_rows_on(self) {
                let rows = (0..height).try_for_each(|row| {
                    let (source, target) = (
                        source.ptr.wrapping_byte_add(row * from),
                        target.ptr.wrapping_byte_add(row * to),
                    );
                    // SAFETY: the row is within both ends, which have no byte in common.
                    unsafe { call!(hipMemcpyAsync(target, source, width, kind, stream)) }
                });
                return rows.map(|()| CopyForm::Plain);
            }
            // SAFETY: the rows are within both ends, which have no byte in common.
            unsafe {
                call!(hipMemcpy2DAsync(
                    target.ptr, to, source.ptr, from, width, height, kind, stream
                ))
            }?;
            Ok(CopyForm::Rows)
        })
    }

    /// Routes a captured copy from host to host through the device. HIP 7.2 can crash on
    /// instantiating a direct one where there are several devices.
    fn stage(&self, source: End<'_>, target: End<'_>) -> Result<Option<DeviceBuffer<u8>>> {
        let on_host = |end: End<'_>| {
            end.touch
                .filter(|touch| touch.resource.kind().is_host_visible())
                .map(|touch| touch.bytes)
        };
        let Some(len) = on_host(target)
            .and(on_host(source))
            .filter(|_| self.is_capturing())
        else {
            return Ok(None);
        };
        // SAFETY: the graph writes the buffer before it reads it, and nothing else has it.
        let mut staged = unsafe { DeviceBuffer::uninit(self.device(), len) }?;
        self.transfer(End { len, ..source }, End::target(staged.as_mut_slice()), 1)?;
        Ok(Some(staged))
    }

    fn run_copy(
        &self,
        source: End<'_>,
        target: End<'_>,
        bytes: usize,
        copy: impl FnOnce(End<'_>, hipStream_t) -> Result<CopyForm>,
    ) -> Result<()> {
        let borrowed = source.touch.is_none() || target.touch.is_none();
        if borrowed {
            self.forbid_capture("a copy to or from an ordinary slice")?;
        }
        // In a graph HIP runs such a copy out of order, or without access to the other device.
        if self.is_capturing() && (source.is_remote_from(self) || target.is_remote_from(self)) {
            let message = format!(
                "a graph for {} cannot copy another device's memory; copy it before or after",
                self.device()
            );
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        if bytes == 0 {
            return Ok(());
        }
        growable::require_mapped([source.touch, target.touch], self.device())?;
        let staged = self.stage(source, target)?;
        let source = staged
            .as_ref()
            .map_or(source, |staged| End::source(staged.as_slice()));
        let touches = [source.touch, target.touch].into_iter().flatten();
        let enqueued = self.submit(Route::Copy, touches, |stream| {
            let form = copy(source, stream)?;
            Recording::of(&self.timeline).map_or(Ok(()), |(recording, _)| recording.note_copy(form))
        });
        if !borrowed {
            return enqueued;
        }
        // Any slice may point into pinned memory, for which HIP's copy is truly asynchronous.
        let finished = self.timeline.synchronize();
        self.timeline.release_finished();
        enqueued.and(finished)
    }
}
