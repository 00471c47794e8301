//! A recurrent network's settings, and the layout of its weights.

use std::ops::Range;

use binding::{Owned, call, create, ensure, int};
use miopen_sys::{
    miopenRNNAlgo_t, miopenRNNBiasMode_t, miopenRNNDescriptor, miopenRNNDirectionMode_t,
    miopenRNNInputMode_t, miopenRNNMode_t,
};

use crate::element::DataType;
use crate::error::Result;
use crate::tensor::TensorDescriptor;

/// What one step of an [`Rnn`] computes.
#[doc(alias = "miopenRNNMode_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RnnCell {
    /// One gate, through `max(0, x)`.
    Relu,
    /// One gate, through `tanh`.
    Tanh,
    /// Four gates: input, forget, output and candidate, in that order.
    Lstm,
    /// Three gates: update, reset and candidate, in that order. The reset gate multiplies the
    /// hidden state's product after its bias is added.
    Gru,
}

impl RnnCell {
    /// The number of gates.
    pub fn gates(self) -> usize {
        match self {
            Self::Relu | Self::Tanh => 1,
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }
}

/// One of the four parts of a layer's weights. Each has `gates * hidden_size` rows, gate by gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WeightBlock {
    /// The row-major matrix that multiplies the layer's input.
    Input,
    /// The row-major matrix that multiplies the previous hidden state.
    Hidden,
    /// Added to the input's product.
    InputBias,
    /// Added to the hidden state's product.
    HiddenBias,
}

/// A stack of recurrent layers. An [`RnnPlan`](crate::RnnPlan) runs it.
#[doc(alias = "miopenRNNDescriptor_t", alias = "miopenSetRNNDescriptor")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rnn {
    pub(super) cell: RnnCell,
    pub(super) input_size: usize,
    pub(super) hidden_size: usize,
    pub(super) layers: usize,
    pub(super) directions: usize,
    bias: bool,
}

impl Rnn {
    /// One forward layer with biases.
    pub fn new(cell: RnnCell, input_size: usize, hidden_size: usize) -> Self {
        Self {
            cell,
            input_size,
            hidden_size,
            layers: 1,
            directions: 1,
            bias: true,
        }
    }

    /// The number of layers. Each reads the output of the one before.
    #[must_use]
    pub fn layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// Whether each layer also runs backwards in time. Its output then has both hidden states.
    #[must_use]
    pub fn bidirectional(self, bidirectional: bool) -> Self {
        Self {
            directions: 1 + usize::from(bidirectional),
            ..self
        }
    }

    /// Whether the layers have biases.
    #[must_use]
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// The length of the one vector that holds all weights and biases.
    #[doc(
        alias = "miopenGetRNNParamsSize",
        alias = "miopenGetRNNParamsDescriptor"
    )]
    pub fn weight_count(&self) -> Result<usize> {
        let sizes = [self.input_size, self.hidden_size, self.layers];
        ensure!(
            !sizes.contains(&0),
            InvalidValue,
            "the input size, hidden size and number of layers are {sizes:?}, but none may be 0"
        );
        for size in sizes {
            int("a size of the network", size)?;
        }
        let columns =
            self.columns_before(self.layers) + if self.bias { 2 * self.layers } else { 0 };
        let count = columns.saturating_mul(self.rows() * self.directions);
        ensure!(
            count <= TensorDescriptor::MAX_MIOPEN_EXTENT,
            TooLarge,
            "{self:?} has more weights than MIOpen can index"
        );
        Ok(count)
    }

    /// Where a block lies in the weights. `direction` is 0, or 1 for backwards in time.
    #[doc(
        alias = "miopenGetRNNLayerParamOffset",
        alias = "miopenGetRNNLayerBiasOffset"
    )]
    pub fn weight_range(
        &self,
        layer: usize,
        direction: usize,
        block: WeightBlock,
    ) -> Result<Range<usize>> {
        self.weight_count()?;
        ensure!(
            layer < self.layers && direction < self.directions,
            InvalidValue,
            "{self:?} has no layer {layer} in direction {direction}"
        );
        ensure!(
            self.bias || matches!(block, WeightBlock::Input | WeightBlock::Hidden),
            InvalidValue,
            "{self:?} has no biases"
        );
        // All matrices come first and then all biases, and a block's directions are neighbours.
        let inputs = if layer == 0 {
            self.input_size
        } else {
            self.output_size()
        };
        let (before, columns) = match block {
            WeightBlock::Input => (self.columns_before(layer), inputs),
            WeightBlock::Hidden => (self.columns_before(layer) + inputs, self.hidden_size),
            WeightBlock::InputBias => (self.columns_before(self.layers) + 2 * layer, 1),
            WeightBlock::HiddenBias => (self.columns_before(self.layers) + 2 * layer + 1, 1),
        };
        let start = (before * self.directions + columns * direction) * self.rows();
        Ok(start..start + columns * self.rows())
    }

    pub(super) fn output_size(&self) -> usize {
        self.hidden_size * self.directions
    }

    fn rows(&self) -> usize {
        self.cell.gates() * self.hidden_size
    }

    /// The columns of the matrices of one direction in the layers below this one.
    fn columns_before(&self, layer: usize) -> usize {
        layer.checked_sub(1).map_or(0, |upper| {
            self.input_size + upper * self.output_size() + layer * self.hidden_size
        })
    }

    pub(super) fn to_raw(self, data_type: DataType) -> Result<Owned<miopenRNNDescriptor>> {
        let cell = match self.cell {
            RnnCell::Relu => miopenRNNMode_t::miopenRNNRELU,
            RnnCell::Tanh => miopenRNNMode_t::miopenRNNTANH,
            RnnCell::Lstm => miopenRNNMode_t::miopenLSTM,
            RnnCell::Gru => miopenRNNMode_t::miopenGRU,
        };
        let direction = if self.directions == 2 {
            miopenRNNDirectionMode_t::miopenRNNbidirection
        } else {
            miopenRNNDirectionMode_t::miopenRNNunidirection
        };
        let bias = if self.bias {
            miopenRNNBiasMode_t::miopenRNNwithBias
        } else {
            miopenRNNBiasMode_t::miopenRNNNoBias
        };
        let (hidden, layers) = (
            int("the hidden size", self.hidden_size)?,
            int("the number of layers", self.layers)?,
        );
        let (input, algorithm) = (
            miopenRNNInputMode_t::miopenRNNlinear,
            miopenRNNAlgo_t::miopenRNNdefault,
        );
        // SAFETY: the functions are a pair, and the descriptor is new.
        unsafe {
            let raw = create!(miopenCreateRNNDescriptor(), miopenDestroyRNNDescriptor)?;
            call!(miopenSetRNNDescriptor(
                raw.as_raw(),
                hidden,
                layers,
                input,
                direction,
                cell,
                bias,
                algorithm,
                data_type.as_raw()
            ))?;
            Ok(raw)
        }
    }
}
