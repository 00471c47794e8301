//! This crate's values as the model checker sees them.

use model_check::builder::{self, Attribute, Operator};
use model_check::{Element, Fault, FaultKind, rules};

use super::{Argument, DataType, Operation, Shape, Value};
use crate::error::{Error, ErrorKind, Result};

const ELEMENTS: [(DataType, Element); 18] = [
    (DataType::I64, Element::I64),
    (DataType::I32, Element::I32),
    (DataType::F32, Element::F32),
    (DataType::Bool, Element::BOOL),
    (DataType::U8, Element::U8),
    (DataType::I8, Element::I8),
    (DataType::U16, Element::U16),
    (DataType::I16, Element::I16),
    (DataType::U32, Element::U32),
    (DataType::U64, Element::U64),
    (DataType::F16, Element::F16),
    (DataType::BF16, Element::BF16),
    (DataType::F64, Element::F64),
    (DataType::F8E4M3Fn, Element::F8E4M3FN),
    (DataType::F8E4M3Fnuz, Element::F8E4M3FNUZ),
    (DataType::F8E5M2, Element::F8E5M2),
    (DataType::F8E5M2Fnuz, Element::F8E5M2FNUZ),
    (DataType::F4x2, Element::F4E2M1),
];

impl DataType {
    /// There is none for 4-bit integers.
    pub(crate) fn from_onnx(element: Element) -> Option<Self> {
        ELEMENTS
            .iter()
            .find_map(|&(ours, theirs)| (theirs == element).then_some(ours))
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        let kind = match fault.kind() {
            FaultKind::Program => ErrorKind::InvalidProgram,
            FaultKind::Input => ErrorKind::InvalidInput,
            FaultKind::File => ErrorKind::InvalidFile,
            FaultKind::Unsupported => ErrorKind::NotSupported,
            _ => ErrorKind::InvalidModel,
        };
        Self::new(kind, fault.to_string())
    }
}

#[doc(hidden)]
impl builder::Shape for Shape {
    fn element(&self) -> Option<Element> {
        ELEMENTS
            .iter()
            .find_map(|&(ours, theirs)| (ours == self.data_type()).then_some(theirs))
    }

    fn dimensions(&self) -> Vec<[usize; 2]> {
        let least = |axis: usize| Some(*self.dynamic_dimensions().get(axis)?.range().start());
        let lengths = self.lengths().iter().enumerate();
        lengths
            .map(|(axis, &most)| [least(axis).unwrap_or(most), most])
            .collect()
    }

    fn is_dynamic(&self) -> bool {
        self.is_dynamic()
    }

    fn is_standard(&self) -> bool {
        self.is_standard()
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }

    fn members(&self) -> &[Self] {
        self.members()
    }

    fn admits(&self, given: &Self) -> bool {
        self.admits(given)
    }
}

#[doc(hidden)]
impl rules::Tensor for Argument<'_> {
    type Error = Error;

    fn element(&self) -> Option<Element> {
        builder::Shape::element(self.shape())
    }

    fn integers(&self) -> impl Iterator<Item = i64> {
        self.integers()
    }

    fn is_zero(&self) -> bool {
        self.to_f64_vec()
            .is_ok_and(|values| values.iter().all(|&value| value == 0.))
    }

    fn map_integers(&mut self, map: impl FnMut(usize, i64) -> i64) -> Result<()> {
        self.map_integers(map)
    }
}

impl Operation {
    pub(crate) fn to_checked(&self, is_custom: bool) -> Operator<'_, Shape> {
        let attributes = self.attributes().map(|(key, value)| match value {
            Value::Type(_) => (key, Attribute::Type),
            Value::Shape(shape) => (key, Attribute::Shape(shape)),
            _ => (key, Attribute::Integers(value.integers())),
        });
        Operator::new(self.name(), attributes.collect(), is_custom)
    }
}
