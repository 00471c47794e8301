//! Device memory and events that several processes on one machine share.
//!
//! One process makes a handle and sends its bytes to the others, by any means. Each process orders
//! only its own work, so they take turns through an [`Event`] or by synchronising.
//!
//! ```
//! use hip::{DeviceBuffer, Stream, ipc};
//!
//! fn offer(stream: &Stream, values: &DeviceBuffer<f32>, ready: &ipc::Event) -> hip::Result<[Vec<u8>; 2]> {
//!     ready.record(stream)?;
//!     Ok([ipc::BufferHandle::new(values)?.to_bytes(), ready.handle()?.to_bytes()])
//! }
//!
//! /// # Safety
//! /// The bytes are from `offer` in another process, which leaves the buffer alone until this returns.
//! unsafe fn read(stream: &Stream, [values, ready]: &[Vec<u8>; 2]) -> hip::Result<Vec<f32>> {
//!     let values = unsafe { ipc::BufferHandle::from_bytes(values)?.open(stream.device()) }?;
//!     let ready = unsafe { ipc::EventHandle::from_bytes(ready)?.open(stream.device()) }?;
//!     ready.hold_back(stream)?;
//!     stream.download(&values)
//! }
//! ```

mod buffer;
mod event;
mod wire;

pub use self::buffer::BufferHandle;
pub use self::event::{Event, EventHandle};
