//! Shapes and tensors as MIGraphX serialises them: in saved programs, and in attributes.

use rmpv::Value;

use super::data_type::DataType;
use super::shape::{DynamicDimension, Shape};
use crate::error::{Result, bail, ensure};
use crate::ffi::mxr::{self, Node};

impl Shape {
    pub(crate) fn from_saved(saved: Node<'_>) -> Result<Self> {
        let name = saved.field("type")?.text()?;
        let Some(data_type) = DataType::from_saved_name(name) else {
            bail!(
                NotSupported,
                "MIGraphX's type `{name}` is newer than this crate"
            );
        };
        if data_type == DataType::Tuple {
            let members = saved.field("sub_shapes")?.items().map(Self::from_saved);
            return Self::tuple(members.collect::<Result<Vec<_>>>()?);
        }
        let dimensions = saved.field("dynamic_dimensions")?.items().map(|dimension| {
            // Releases after ROCm 7.2 nest the two ends.
            let ends = dimension.find("range").unwrap_or(dimension);
            let range = ends.field("min")?.size()?..=ends.field("max")?.size()?;
            Ok(DynamicDimension::new(range).with_optimals(&dimension.field("optimals")?.sizes()?))
        });
        let dimensions = dimensions.collect::<Result<Vec<_>>>()?;
        if !dimensions.is_empty() {
            return Self::dynamic(data_type, dimensions);
        }
        let sizes = |key| saved.field(key)?.sizes();
        Self::exact(data_type, &sizes("lens")?, &sizes("strides")?)
    }

    pub(crate) fn to_saved(&self) -> Value {
        let sizes = |sizes: &[usize]| sizes.iter().copied().collect();
        let lengths = if self.is_dynamic() {
            &[]
        } else {
            self.lengths()
        };
        // Each release reads its own spelling of the ends, and ignores the other.
        let dimensions = self.dynamic_dimensions().iter().map(|dimension| {
            let (min, max) = dimension.range().into_inner();
            let ends = [("min", min.into()), ("max", max.into())];
            let rest = [
                ("optimals", sizes(dimension.optimals())),
                ("range", mxr::map(ends.clone())),
            ];
            mxr::map(ends.into_iter().chain(rest))
        });
        mxr::map([
            ("type", self.data_type().saved_name().into()),
            ("lens", sizes(lengths)),
            ("strides", sizes(self.strides())),
            ("dynamic_dimensions", dimensions.collect()),
            (
                "sub_shapes",
                self.members().iter().map(Self::to_saved).collect(),
            ),
        ])
    }
}

/// The shape of a literal or an argument, and the pieces of its data. MIGraphX copies as many bytes
/// as the shape says, however many there are, so the two are compared here.
pub(crate) fn saved_tensor(saved: Node<'_>) -> Result<(Shape, Vec<&[u8]>)> {
    let shape = Shape::from_saved(saved.field("shape")?)?;
    shape.require_definite()?;
    let pieces = saved.find("data").map_or(Ok(Vec::new()), Node::pieces)?;
    if shape.elements() == 0 {
        return Ok((shape, Vec::new()));
    }
    let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
    ensure!(
        bytes == shape.bytes(),
        InvalidFile,
        "a tensor of shape {shape} has {bytes} bytes of data, not {}",
        shape.bytes()
    );
    Ok((shape, pieces))
}
