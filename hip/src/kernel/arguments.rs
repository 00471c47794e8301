//! A kernel's parameter types, and the values that can be passed for them.

use std::any::type_name;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use bytemuck::Pod;

use crate::code::Parameter;
use crate::memory::{Buffer, DeviceSlice, DeviceSliceMut, Memory, ReadOnly, SharedBuffer};
use crate::stream::Access;

/// In a kernel's signature: a `const T*`, which takes a shared buffer or view.
#[derive(Debug)]
pub struct In<T>(PhantomData<T>);

/// In a kernel's signature: a `T*` that the kernel writes and may read, which takes a mutable
/// buffer or view.
#[derive(Debug)]
pub struct Out<T>(PhantomData<T>);

pub(super) mod sealed {
    use super::{Access, Parameter, c_void};

    #[derive(Clone, Copy, Debug)]
    pub struct Layout {
        pub name: &'static str,
        pub size: usize,
        pub is_buffer: bool,
    }

    pub trait Param {
        /// What the kernel receives.
        type Value: Copy;
        fn layout() -> Layout;
    }

    pub trait Signature {
        /// `None` if each launch brings its own.
        fn layouts() -> Option<Vec<Layout>>;
    }

    pub trait Arg<P: Param> {
        fn value(&self) -> P::Value;
        fn access(&self) -> Option<Access<'_>>;
    }

    pub trait Args<S> {
        /// Whether these are what the kernel takes. For a tuple, the lookup has checked that.
        #[inline(always)]
        fn fit(&self, _: &[Parameter]) -> bool {
            true
        }
        /// Why they do not [fit](Self::fit).
        fn mismatch(&self, _: &[Parameter]) -> Option<String> {
            None
        }
        /// Whether `test` holds for every buffer. Unlike an iterator, this always compiles to
        /// straight-line code.
        fn all(&self, test: impl Fn(Access<'_>) -> bool) -> bool;
        fn accesses(&self) -> impl AsRef<[Option<Access<'_>>]>;
        /// Calls `launch` with the array of pointers to the values.
        fn with_pointers<R>(&self, launch: impl FnOnce(*mut *mut c_void) -> R) -> R;
    }
}

use sealed::Layout;

impl Layout {
    pub(super) const BUFFER: Self = Self {
        name: "a buffer",
        size: size_of::<*mut c_void>(),
        is_buffer: true,
    };

    #[inline(always)]
    pub(super) fn fits(&self, parameter: &Parameter) -> bool {
        self.size == parameter.size && !(self.is_buffer && parameter.by_value)
    }
}

/// How the signature or list, as `what` calls it, differs from the compiled parameters.
pub(super) fn mismatch(parameters: &[Parameter], given: &[Layout], what: &str) -> Option<String> {
    if parameters.len() != given.len() {
        let sizes: Vec<_> = parameters.iter().map(|parameter| parameter.size).collect();
        return Some(format!(
            "has {} parameters, of {sizes:?} bytes, but the {what} has {}",
            sizes.len(),
            given.len()
        ));
    }
    let index = (0..given.len()).find(|&i| !given[i].fits(&parameters[i]))?;
    let (Layout { name, size, .. }, taken, number) =
        (given[index], parameters[index].size, index + 1);
    Some(if taken == size {
        format!("takes a value as parameter {number}, but the {what} has {name}")
    } else {
        format!("takes {taken} bytes as parameter {number}, but the {what} has {name}, of {size}")
    })
}

/// One parameter in a kernel's signature: [`In`], [`Out`], or a [`Pod`] value such as a number or
/// a `#[repr(C)]` struct. This trait is sealed.
pub trait Param: sealed::Param {}

/// A kernel's parameters: a tuple of up to 24 [`Param`]s, or [`Dynamic`](crate::Dynamic). This
/// trait is sealed.
pub trait Signature: sealed::Signature {}

/// What can be passed for the parameter `P`. This trait is sealed.
///
/// | Parameter | Argument |
/// |---|---|
/// | `In<T>` | `&buffer`, even a [`ReadOnly`] one, a `DeviceSlice`, or `&` of either kind of view |
/// | `Out<T>` | `&mut buffer`, a `DeviceSliceMut`, or `&mut` of one |
/// | either | `&` of a [`SharedBuffer`] |
/// | a `Pod` | a value of that type |
///
/// An `Option` of a view is a null pointer when it is `None`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for the kernel parameter `{P}`",
    note = "`In<T>` takes `&buffer`, `Out<T>` takes `&mut buffer`, and any other parameter takes a value of its own type"
)]
pub trait Arg<P: Param>: sealed::Arg<P> {}

/// A tuple with an [`Arg`] for each parameter of the signature `S`, or `&`[`ArgList`](crate::ArgList)
/// for [`Dynamic`](crate::Dynamic). This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "the arguments `{Self}` do not match the kernel's parameters `{S}`"
)]
pub trait Args<S>: sealed::Args<S> {}

impl<T: Pod> Param for T {}
impl<T: Pod> sealed::Param for T {
    type Value = T;

    fn layout() -> Layout {
        Layout {
            name: type_name::<T>(),
            size: size_of::<T>(),
            is_buffer: false,
        }
    }
}

impl<T: Pod> Arg<T> for T {}
impl<T: Pod> sealed::Arg<T> for T {
    #[inline(always)]
    fn value(&self) -> T {
        *self
    }

    #[inline(always)]
    fn access(&self) -> Option<Access<'_>> {
        None
    }
}

macro_rules! buffer_params {
    ($($param:ident),*) => {$(
        impl<T: Pod> Param for $param<T> {}
        impl<T: Pod> sealed::Param for $param<T> {
            type Value = *mut c_void;

            fn layout() -> Layout {
                Layout::BUFFER
            }
        }
    )*};
}

buffer_params!(In, Out);

macro_rules! buffer_args {
    ($($param:ident, $write:literal: $({$($memory:ident)?} $type:ty => |$this:ident| $view:expr;)*)*) => {$($(
        impl<T: Pod, $($memory: Memory)?> Arg<$param<T>> for $type {}
        impl<T: Pod, $($memory: Memory)?> sealed::Arg<$param<T>> for $type {
            #[inline(always)]
            fn value(&self) -> *mut c_void {
                sealed::Arg::<$param<T>>::access(self).map_or(null_mut(), |access| access.as_ptr())
            }

            #[inline(always)]
            fn access(&self) -> Option<Access<'_>> {
                let $this = self;
                let view: Option<DeviceSlice<'_, T>> = $view;
                // The argument's own type has the borrow that a write needs.
                view.map(|view| view.access($write))
            }
        }
    )*)*};
}

buffer_args! {
    In, false:
        {M} &Buffer<T, M> => |buffer| Some(buffer.as_slice());
        {} DeviceSlice<'_, T> => |view| Some(*view);
        {} &DeviceSlice<'_, T> => |view| Some(**view);
        {} &DeviceSliceMut<'_, T> => |view| Some(view.as_slice());
        {} &SharedBuffer<T> => |view| Some(view.as_slice());
        {M} &ReadOnly<Buffer<T, M>> => |buffer| Some(buffer.as_slice());
        {} Option<DeviceSlice<'_, T>> => |view| *view;
    Out, true:
        {M} &mut Buffer<T, M> => |buffer| Some(buffer.as_slice());
        {} DeviceSliceMut<'_, T> => |view| Some(view.as_slice());
        {} &mut DeviceSliceMut<'_, T> => |view| Some(view.as_slice());
        {} &SharedBuffer<T> => |view| Some(view.as_slice());
        {} Option<DeviceSliceMut<'_, T>> => |view| view.as_ref().map(DeviceSliceMut::as_slice);
}

/// Implements the traits for a tuple, and for each shorter one.
macro_rules! tuples {
    () => { tuples!(@one); };
    ($param:ident $arg:ident $value:ident $(, $params:ident $args:ident $values:ident)*) => {
        tuples!(@one $param $arg $value $(, $params $args $values)*);
        tuples!($($params $args $values),*);
    };
    (@one $($param:ident $arg:ident $value:ident),*) => {
        impl<$($param: Param),*> Signature for ($($param,)*) {}
        impl<$($param: Param),*> sealed::Signature for ($($param,)*) {
            fn layouts() -> Option<Vec<Layout>> {
                Some(vec![$($param::layout()),*])
            }
        }

        impl<$($param: Param, $arg: Arg<$param>),*> Args<($($param,)*)> for ($($arg,)*) {}
        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($param: Param, $arg: Arg<$param>),*> sealed::Args<($($param,)*)> for ($($arg,)*) {
            #[inline(always)]
            fn all(&self, test: impl Fn(Access<'_>) -> bool) -> bool {
                let ($($value,)*) = self;
                true $(&& $value.access().is_none_or(&test))*
            }

            fn accesses(&self) -> impl AsRef<[Option<Access<'_>>]> {
                let ($($value,)*) = self;
                [$($value.access()),*]
            }

            #[inline(always)]
            fn with_pointers<R>(&self, launch: impl FnOnce(*mut *mut c_void) -> R) -> R {
                let ($($value,)*) = self;
                $(let mut $value = $value.value();)*
                launch([$((&raw mut $value).cast::<c_void>()),*].as_mut_ptr())
            }
        }
    };
}

tuples!(
    P0 A0 a0, P1 A1 a1, P2 A2 a2, P3 A3 a3, P4 A4 a4, P5 A5 a5, P6 A6 a6, P7 A7 a7, P8 A8 a8,
    P9 A9 a9, P10 A10 a10, P11 A11 a11, P12 A12 a12, P13 A13 a13, P14 A14 a14, P15 A15 a15,
    P16 A16 a16, P17 A17 a17, P18 A18 a18, P19 A19 a19, P20 A20 a20, P21 A21 a21, P22 A22 a22,
    P23 A23 a23
);
