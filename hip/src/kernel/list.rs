//! Arguments whose number and types are known only at run time.

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::arguments::sealed::{self, Layout};
use super::arguments::{Args, Signature, mismatch};
use crate::code::Parameter;
use crate::memory::{DeviceSlice, DeviceSliceMut};
use crate::stream::Access;

/// A list of up to this many arguments needs no allocation.
const INLINE: usize = 16;

/// The signature of a kernel that takes an [`ArgList`], which each launch checks against the
/// compiled code.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dynamic;

#[derive(Clone, Copy)]
enum Item<'a> {
    Buffer(Access<'a>),
    Small {
        size: usize,
        bytes: Word,
    },
    /// It starts at this index of [`ArgList::large`].
    Large {
        size: usize,
        start: usize,
    },
}

/// Room for a value, as aligned as the widest vector type.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Word([u8; 16]);

impl Word {
    #[inline(always)]
    fn new(bytes: &[u8]) -> Self {
        let mut word = Self([0; 16]);
        word.0[..bytes.len()].copy_from_slice(bytes);
        word
    }
}

impl<'a> Item<'a> {
    #[inline(always)]
    fn layout(&self) -> Layout {
        match *self {
            Self::Buffer(_) => Layout::BUFFER,
            Self::Small { size, .. } | Self::Large { size, .. } => Layout {
                name: "a value",
                size,
                is_buffer: false,
            },
        }
    }

    #[inline(always)]
    fn access(&self) -> Option<Access<'a>> {
        match *self {
            Self::Buffer(access) => Some(access),
            _ => None,
        }
    }
}

/// The arguments for a `Kernel<Dynamic>`, in order. It holds the borrows of its buffers.
///
/// ```
/// use hip::{ArgList, Device, Dynamic, LaunchConfig, Module, Stream};
///
/// let device = Device::new(0)?;
/// let source = r#"extern "C" __global__ void add(const int* x, int y, int* z) { *z = *x + y; }"#;
/// let add = Module::compile(device, source)?.kernel::<Dynamic>("add")?;
/// let stream = Stream::new(device)?;
/// let (x, mut z) = (stream.upload(&[40])?, stream.zeros::<i32>(1)?);
///
/// let mut arguments = ArgList::new();
/// arguments.input(&x).value(2).output(&mut z);
/// // SAFETY: one thread reads one `int` and writes one.
/// unsafe { add.launch(&stream, LaunchConfig::new(1, 1), &arguments) }?;
/// assert_eq!(stream.download(&z)?, [42]);
/// # Ok::<(), hip::Error>(())
/// ```
// With a `Drop` of its own, as a small-vector crate would bring, the borrows would last to the end
// of the scope.
pub struct ArgList<'a> {
    len: usize,
    /// The items while there are at most `INLINE`.
    few: [MaybeUninit<Item<'a>>; INLINE],
    /// The items once there are more.
    many: Vec<Item<'a>>,
    large: Vec<Word>,
    /// Two threads must not launch with one mutable borrow at once.
    not_sync: PhantomData<Cell<()>>,
}

impl<'a> ArgList<'a> {
    /// An empty list.
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            len: 0,
            few: [const { MaybeUninit::uninit() }; INLINE],
            many: Vec::new(),
            large: Vec::new(),
            not_sync: PhantomData,
        }
    }

    /// Adds a `const T*`.
    #[inline(always)]
    pub fn input<T: Pod>(&mut self, slice: impl Into<DeviceSlice<'a, T>>) -> &mut Self {
        self.buffer(Access::read(slice))
    }

    /// Adds a `T*` that the kernel writes and may read.
    #[inline(always)]
    pub fn output<T: Pod>(&mut self, slice: impl Into<DeviceSliceMut<'a, T>>) -> &mut Self {
        self.buffer(Access::write(slice))
    }

    /// Adds a pointer whose element type is erased. An [`Access`] can be copied, so this also
    /// passes one buffer for several parameters.
    #[inline(always)]
    pub fn buffer(&mut self, access: Access<'a>) -> &mut Self {
        self.push(Item::Buffer(access))
    }

    /// Adds a null pointer.
    #[inline(always)]
    pub fn null(&mut self) -> &mut Self {
        self.value(0usize)
    }

    /// Adds a number or a `#[repr(C)]` struct.
    #[inline(always)]
    pub fn value<T: Pod>(&mut self, value: T) -> &mut Self {
        self.bytes(bytemuck::bytes_of(&value))
    }

    /// Adds one value, given as its bytes.
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        let size = bytes.len();
        if size <= size_of::<Word>() {
            let bytes = Word::new(bytes);
            return self.push(Item::Small { size, bytes });
        }
        let start = self.large.len();
        let words = bytes.chunks(size_of::<Word>()).map(Word::new);
        self.large.extend(words);
        self.push(Item::Large { size, start })
    }

    /// The number of arguments.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no arguments.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes the arguments, and keeps the memory of a long list.
    pub fn clear(&mut self) {
        self.len = 0;
        self.many.clear();
        self.large.clear();
    }

    #[inline(always)]
    fn push(&mut self, item: Item<'a>) -> &mut Self {
        let len = self.len;
        match self.few.get_mut(len) {
            Some(slot) => _ = slot.write(item),
            None => self.push_past_inline(item),
        }
        self.len = len + 1;
        self
    }

    #[cold]
    fn push_past_inline(&mut self, item: Item<'a>) {
        if self.len == INLINE {
            let mut many = std::mem::take(&mut self.many);
            many.extend_from_slice(self.items());
            self.many = many;
        }
        self.many.push(item);
    }

    #[inline(always)]
    fn items(&self) -> &[Item<'a>] {
        match self.few.get(..self.len) {
            // SAFETY: `push` has written the first `len` slots.
            Some(few) => unsafe { std::slice::from_raw_parts(few.as_ptr().cast(), few.len()) },
            None => &self.many,
        }
    }

    /// Where HIP finds the value of `item`. It only reads there.
    #[inline(always)]
    fn address_of(&self, item: &Item<'a>) -> *mut c_void {
        let address: *const c_void = match item {
            Item::Buffer(access) => (&raw const access.ptr.0).cast(),
            Item::Small { bytes, .. } => std::ptr::from_ref(bytes).cast(),
            Item::Large { start, .. } => self.large.as_ptr().wrapping_add(*start).cast(),
        };
        address.cast_mut()
    }
}

impl Default for ArgList<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ArgList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for item in self.items() {
            match item.access() {
                Some(access) => list.entry(&access),
                None => list.entry(&format_args!("{} bytes", item.layout().size)),
            };
        }
        list.finish()
    }
}

impl Signature for Dynamic {}
impl sealed::Signature for Dynamic {
    fn layouts() -> Option<Vec<Layout>> {
        None
    }
}

impl Args<Dynamic> for &ArgList<'_> {}
impl sealed::Args<Dynamic> for &ArgList<'_> {
    #[inline(always)]
    fn fit(&self, parameters: &[Parameter]) -> bool {
        let items = self.items();
        let fits = |(item, parameter): (&Item<'_>, _)| item.layout().fits(parameter);
        items.len() == parameters.len() && items.iter().zip(parameters).all(fits)
    }

    fn mismatch(&self, parameters: &[Parameter]) -> Option<String> {
        let layouts: Vec<_> = self.items().iter().map(Item::layout).collect();
        mismatch(parameters, &layouts, "list")
    }

    #[inline(always)]
    fn all(&self, test: impl Fn(Access<'_>) -> bool) -> bool {
        self.items().iter().filter_map(Item::access).all(test)
    }

    fn accesses(&self) -> impl AsRef<[Option<Access<'_>>]> {
        self.items().iter().map(Item::access).collect::<Vec<_>>()
    }

    #[inline(always)]
    fn with_pointers<R>(&self, launch: impl FnOnce(*mut *mut c_void) -> R) -> R {
        let addresses = self.items().iter().map(|item| self.address_of(item));
        if self.len > INLINE {
            return launch(addresses.collect::<Vec<_>>().as_mut_ptr());
        }
        let mut few = [const { MaybeUninit::uninit() }; INLINE];
        for (slot, address) in few.iter_mut().zip(addresses) {
            slot.write(address);
        }
        launch(few.as_mut_ptr().cast())
    }
}
