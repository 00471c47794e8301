//! Copies to the host that do not wait.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytemuck::Pod;
use hip_sys::hipMemcpyKind;

use super::copy::host_vector;
use super::growable;
use super::slice::DeviceSlice;
use crate::error::Result;
use crate::ffi::call;
use crate::reentry;
use crate::stream::{Access, Completion, Event, EventOptions, Pages, Route, Stream};

/// Values on their way to the host, from [`Stream::start_download`]. Await it on any executor, or
/// [`wait`](Self::wait). Neither waits for work that was enqueued later.
///
/// It can be dropped or forgotten at any time.
#[must_use = "the values are lost unless this is awaited"]
pub struct Download<T> {
    stream: Stream,
    /// `None` if there are no bytes.
    pages: Option<Pages>,
    len: usize,
    copied: Event,
    /// Whether the pages are known to be out of use.
    finished: bool,
    /// Made by the first poll, since a blocking wait needs no callback.
    completion: Option<Completion>,
    element: PhantomData<fn() -> T>,
}

impl Stream {
    /// Enqueues a copy of `source` to the host, and returns at once. Later work can change or drop
    /// the source.
    ///
    /// ```
    /// let stream = hip::Stream::new(hip::Device::new(0)?)?;
    /// let mut buffer = stream.upload(&[1u32, 2])?;
    /// let before = stream.start_download(&buffer)?;
    /// stream.fill(&mut buffer, 7)?;
    /// assert_eq!(before.wait()?, [1, 2]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// The values pass through pinned memory, of which the process keeps 64 MiB for reuse. For more
    /// than that at a time, [`copy`](Self::copy) to a [`PinnedBuffer`](crate::PinnedBuffer).
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) during a capture.
    #[doc(alias = "hipMemcpyDtoHAsync")]
    pub fn start_download<'a, T: Pod>(
        &self,
        source: impl Into<DeviceSlice<'a, T>>,
    ) -> Result<Download<T>> {
        self.forbid_capture("a download")?;
        let source = source.into();
        let mut download = Download {
            stream: self.clone(),
            pages: None,
            len: source.len(),
            copied: Event::with_options(self.device(), EventOptions::new().timing(false))?,
            finished: false,
            completion: None,
            element: PhantomData,
        };
        let (from, kind) = (Access::read(source), hipMemcpyKind::hipMemcpyDefault);
        if let bytes @ 1.. = from.size_in_bytes() {
            growable::require_mapped([Some(from.touch), None], self.device())?;
            self.submit(Route::Copy, [from.touch], |stream| {
                let to = download.pages.insert(Pages::new(bytes)?).as_ptr();
                // SAFETY: both have `bytes` bytes, and the download keeps the pages for the copy.
                unsafe { call!(hipMemcpyAsync(to, from.as_ptr(), bytes, kind, stream)) }
            })?;
            self.record(&download.copied)?;
        }
        Ok(download)
    }
}

impl<T: Pod> Download<T> {
    /// Whether the values have arrived.
    pub fn is_done(&self) -> Result<bool> {
        self.copied.is_done()
    }

    /// Blocks until the values have arrived.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.copied.synchronize()?;
        // SAFETY: the event is after the copy.
        unsafe { self.values() }
    }

    /// # Safety
    /// The copy is done.
    unsafe fn values(&mut self) -> Result<Vec<T>> {
        self.finished = true;
        let mut values = host_vector::<T>(self.len)?;
        // SAFETY: the pages hold all the elements' bytes, and any bytes are a `Pod`.
        unsafe {
            if let Some(pages) = &self.pages {
                let bytes = self.len * size_of::<T>();
                (values.as_mut_ptr().cast::<u8>()).copy_from(pages.as_ptr().cast(), bytes);
            }
            values.set_len(self.len);
        }
        Ok(values)
    }
}

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Vec<T>>> {
        let this = self.get_mut();
        let completion = match &mut this.completion {
            Some(completion) => completion,
            none => none.insert(this.copied.completion()?),
        };
        ready!(Pin::new(completion).poll(context))?;
        // SAFETY: the event is after the copy.
        Poll::Ready(unsafe { this.values() })
    }
}

impl<T> Drop for Download<T> {
    fn drop(&mut self) {
        if let Some(pages) = self.pages.take().filter(|_| !self.finished) {
            let stream = self.stream.clone();
            reentry::release(move || stream.timeline.keep(vec![Box::new(pages)]));
        }
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("stream", &self.stream)
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
