//! Recording a stream's work instead of running it.

use std::fmt;
use std::rc::Rc;

use super::handle::Graph;
use crate::error::Result;
use crate::order::Recording;
use crate::stream::Stream;

/// A capture under way, from [`Stream::begin_capture`]. Dropping it ends the capture and discards
/// the work.
#[must_use = "the capture ends as soon as this is dropped"]
pub struct Capture {
    recording: Rc<Recording>,
    stream: Stream,
}

impl Stream {
    /// From now on, this thread's work on the stream is recorded instead of run.
    ///
    /// Other threads can go on using the stream, and buffers can be allocated and dropped. Calls
    /// that would block on the stream are refused, and the capture goes on. Another stream joins by
    /// [waiting](Self::wait) for an event that was recorded in the capture; this one must wait for
    /// its work before the end.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) for the null stream, and for one that this
    /// thread is capturing already.
    #[doc(alias = "hipStreamBeginCapture")]
    pub fn begin_capture(&self) -> Result<Capture> {
        Ok(Capture {
            recording: Recording::begin(&self.timeline)?,
            stream: self.clone(),
        })
    }

    /// Captures what `work` enqueues. An error or a panic ends the capture.
    ///
    /// ```
    /// let stream = hip::Stream::new(hip::Device::new(0)?)?;
    /// let mut buffer = stream.zeros::<u32>(2)?;
    ///
    /// let graph = stream.capture(|| stream.fill(&mut buffer, 7))?;
    /// assert_eq!(stream.download(&buffer)?, [0, 0]);
    ///
    /// graph.instantiate()?.launch(&stream)?;
    /// assert_eq!(stream.download(&buffer)?, [7, 7]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// For work with another error type, use [`begin_capture`](Self::begin_capture).
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let capture = self.begin_capture()?;
        work()?;
        capture.finish()
    }
}

impl Capture {
    /// Ends the capture.
    ///
    /// # Errors
    /// [`ErrorKind::Capture`](crate::ErrorKind::Capture) if a call failed inside HIP during the
    /// capture, or a stream that joined was never waited for. The streams stay usable.
    #[doc(alias = "hipStreamEndCapture")]
    pub fn finish(self) -> Result<Graph> {
        Ok(Graph::new(self.stream.device(), self.recording.finish()?))
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture")
            .field("stream", &self.stream)
            .finish_non_exhaustive()
    }
}
