//! The optional states at either end of a sequence.

use crate::element::Element;
use crate::tensor::{TensorView, TensorViewMut};

/// States, or their gradients, that a recurrent network reads. One that is left out is 0.
#[derive(Clone, Copy, Debug)]
pub struct RnnState<'a, T: Element> {
    pub(super) hidden: Option<TensorView<'a, T>>,
    pub(super) cell: Option<TensorView<'a, T>>,
}

/// States, or their gradients, that a recurrent network writes. One that is left out is not kept.
#[derive(Debug)]
pub struct RnnStateMut<'a, T: Element> {
    pub(super) hidden: Option<TensorViewMut<'a, T>>,
    pub(super) cell: Option<TensorViewMut<'a, T>>,
}

macro_rules! builder {
    ($state:ident, $view:ident) => {
        impl<'a, T: Element> $state<'a, T> {
            /// Neither state.
            pub fn none() -> Self {
                Self {
                    hidden: None,
                    cell: None,
                }
            }

            /// The hidden state alone.
            pub fn hidden(hidden: impl Into<$view<'a, T>>) -> Self {
                Self {
                    hidden: Some(hidden.into()),
                    cell: None,
                }
            }

            /// Adds an LSTM's cell state.
            #[must_use]
            pub fn with_cell(self, cell: impl Into<$view<'a, T>>) -> Self {
                Self {
                    cell: Some(cell.into()),
                    ..self
                }
            }
        }
    };
}

builder!(RnnState, TensorView);
builder!(RnnStateMut, TensorViewMut);
