//! What the programs are written with: the builder, and shorthand for what C++ gets from its braces.

pub(crate) use rocm::migraphx::DataType::{
    self, BF16, Bool, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F16, F32, F64, I8, I16, I32, I64,
    U8,
};
use rocm::migraphx::{Argument, Element};
pub(crate) use rocm::migraphx::{Instruction, Module, Operation, ProgramBuilder, Result, Shape};

pub(crate) use crate::suite::Suite;

pub(crate) type Built<'p> = Result<Instruction<'p>>;

// The enumerators of `op::pooling_mode`.
pub(crate) const AVERAGE: u32 = 0;
pub(crate) const MAX: u32 = 1;
pub(crate) const LPNORM: u32 = 2;

/// `op!("softmax", axis = 0)` is `make_op("softmax", {{"axis", 0}})`.
macro_rules! op {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        rocm::migraphx::Operation::new($name)$(.attribute(stringify!($key), $value))*
    };
}
pub(crate) use op;

/// No lengths stand for a scalar.
pub(crate) trait Shorthand<'p> {
    fn parameter(self, name: &str, t: DataType, lens: &[usize]) -> Built<'p>;
    fn literal<T: Element>(self, lens: &[usize], values: &[T]) -> Built<'p>;
    fn generated_literal(self, t: DataType, lens: &[usize], seed: u64) -> Built<'p>;
    /// A literal of any type with `value` in every element.
    fn constant(self, t: DataType, lens: &[usize], value: f32) -> Built<'p>;
    /// A scalar of the type of `like`, broadcast to its lengths.
    fn constant_like(self, like: Instruction<'_>, value: f32) -> Built<'p>;
    fn broadcast(self, x: Instruction<'_>, lens: &[usize]) -> Built<'p>;
    fn broadcast_like(self, like: Instruction<'_>, x: Instruction<'_>) -> Built<'p>;
    fn transpose(self, x: Instruction<'_>, permutation: &[usize]) -> Built<'p>;
    fn convert(self, x: Instruction<'_>, t: DataType) -> Built<'p>;
    /// Ends the module with each member of a tuple.
    fn return_members(self, tuple: Instruction<'_>) -> Result<()>;
}

impl<'p> Shorthand<'p> for Module<'p> {
    fn parameter(self, name: &str, t: DataType, lens: &[usize]) -> Built<'p> {
        self.add_parameter(name, &Shape::new(t, lens)?)
    }

    fn literal<T: Element>(self, lens: &[usize], values: &[T]) -> Built<'p> {
        self.add_literal(&Shape::new(T::DATA_TYPE, lens)?, values)
    }

    fn generated_literal(self, t: DataType, lens: &[usize], seed: u64) -> Built<'p> {
        self.add_literal_from(&Argument::generate(&Shape::new(t, lens)?, seed)?)
    }

    fn constant(self, t: DataType, lens: &[usize], value: f32) -> Built<'p> {
        let literal = self.literal(lens, &vec![value; lens.iter().product()])?;
        // The compiler folds the conversion.
        if t == F32 {
            Ok(literal)
        } else {
            self.convert(literal, t)
        }
    }

    fn constant_like(self, like: Instruction<'_>, value: f32) -> Built<'p> {
        self.broadcast_like(like, self.constant(like.shape().data_type(), &[], value)?)
    }

    fn broadcast(self, x: Instruction<'_>, lens: &[usize]) -> Built<'p> {
        self.add_instruction(op!("multibroadcast", out_lens = lens), &[x])
    }

    fn broadcast_like(self, like: Instruction<'_>, x: Instruction<'_>) -> Built<'p> {
        self.broadcast(x, like.shape().lengths())
    }

    fn transpose(self, x: Instruction<'_>, permutation: &[usize]) -> Built<'p> {
        self.add_instruction(op!("transpose", permutation = permutation), &[x])
    }

    fn convert(self, x: Instruction<'_>, t: DataType) -> Built<'p> {
        self.add_instruction(op!("convert", target_type = t), &[x])
    }

    fn return_members(self, tuple: Instruction<'_>) -> Result<()> {
        let member = |index| self.add_instruction(op!("get_tuple_elem", index = index), &[tuple]);
        self.add_return(
            &(0..tuple.shape().members().len())
                .map(member)
                .collect::<Result<Vec<_>>>()?,
        )
    }
}
