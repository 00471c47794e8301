//! What the versions of HIP and MIOpen in use get wrong, or lack.

use miopen_sys::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Defects {
    /// A capture rounds a launch down to whole blocks, and many of MIOpen's kernels end in part of
    /// one. The graph then skips elements, and nothing in it shows that.
    pub(crate) graphs_drop_partial_blocks: bool,
    /// MIOpen's blocking copy from one tensor to another cannot be captured.
    pub(crate) copies_break_captures: bool,
    /// It makes that copy on the null stream, whatever stream the handle has.
    pub(crate) copies_on_the_null_stream: bool,
    /// It uploads with `hipMemcpy`, which fails during any capture. The CTC loss does not notice, and
    /// indexes by whatever its workspace held.
    pub(crate) uploads_break_captures: bool,
    /// It clears the workspace of an implicit matrix product on the null stream.
    pub(crate) clears_on_the_null_stream: bool,
    /// The variables that decide whether an LSTM's forward and backward passes use several streams.
    /// Those wait for one another in a circle, and HIP follows it for ever when a capture ends.
    pub(crate) lstm_stream_switches: [Option<&'static str>; 2],
    /// Batch norm would read `bf16` as `f32`, and the keys of its kernels lack the layout.
    pub(crate) lacks_bf16_and_channels_last: bool,
}

impl Defects {
    pub(crate) fn of(hip: Version, miopen: Version) -> Self {
        // All of ROCm 6.2 has MIOpen 3.2.0. Only HIP's build number tells 6.2.0 from 6.2.1.
        let rocm_6_2 = miopen < Version::new(3, 3, 0);
        Self {
            graphs_drop_partial_blocks: hip < Version::new(7, 1, 0),
            copies_break_captures: rocm_6_2 || hip.major() >= 7,
            copies_on_the_null_stream: rocm_6_2,
            uploads_break_captures: miopen < Version::new(3, 5, 1),
            clears_on_the_null_stream: rocm_6_2 && hip < Version::new(6, 2, 41134),
            lstm_stream_switches: match rocm_6_2 {
                true => [Some("MIOPEN_RNNFWD_exp"), None],
                false => [Some("MIOPEN_RNNFWD_EXP"), Some("MIOPEN_RNNBWDMS_EXP")],
            },
            lacks_bf16_and_channels_last: miopen < Version::new(3, 4, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use hip::{Device, Stream, StreamOptions};

    use super::*;
    use crate::{DataType, Handle, Rnn, RnnCell, RnnInputs, RnnPlan, RnnStateMut, Tensor};

    fn rocm_6_2(build: u32) -> Defects {
        Defects::of(Version::new(6, 2, build), Version::new(3, 2, 0))
    }

    #[test]
    fn the_null_stream_is_used_only_by_rocm_6_2() {
        let uses = |d: Defects| (d.copies_on_the_null_stream, d.clears_on_the_null_stream);
        let rocm_6_4 = Defects::of(Version::new(6, 4, 43483), Version::new(3, 4, 0));
        assert_eq!(uses(rocm_6_2(41133)), (true, true));
        assert_eq!(uses(rocm_6_2(41134)), (true, false));
        assert_eq!(uses(rocm_6_4), (false, false));
    }

    #[test]
    fn a_copy_on_the_null_stream_takes_the_whole_call_there() -> crate::Result<()> {
        let options = StreamOptions::new().non_blocking(true);
        let stream = Stream::with_options(Device::new(0)?, options)?;
        let mut handle = Handle::new(&stream)?;
        handle.defects = rocm_6_2(41133);
        let stream_of = |raw| {
            let mut stream = std::ptr::null_mut();
            // SAFETY: the handle is alive, and the pointer is to a local.
            unsafe { binding::call!(miopenGetStream(raw, &mut stream)) }.map(|()| stream)
        };
        assert!(
            handle
                .on_null_stream(true, || stream_of(handle.as_raw()))?
                .is_null()
        );
        assert_eq!(stream_of(handle.as_raw())?, stream.as_raw());

        let rnn = Rnn::new(RnnCell::Relu, 1, 1).bias(false);
        let plan = RnnPlan::new(&handle, &rnn, DataType::F32, 2, 1)?;
        let x = Tensor::from_slice(&stream, &[2, 1, 1], &[1.0f32, 2.0])?;
        let w = Tensor::from_slice(&stream, &[2], &[3.0f32, 10.0])?;
        let mut y = Tensor::zeros_like(&stream, plan.output())?;
        plan.forward(&handle, RnnInputs::new(&x, &w), &mut y, RnnStateMut::none())?;
        assert_eq!(y.to_vec(&stream)?, [3.0, 36.0]);
        Ok(())
    }
}
