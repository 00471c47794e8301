//! The list of programs, which upstream's `verify_program` fills as the test starts.

use rocm::migraphx::verify::{Case, Report, Verifier};
use rocm::migraphx::{
    Argument, BoxError, DataType, Instruction, Module, Program, ProgramBuilder, Result, Shape,
};

use crate::saving;

type Build = dyn Fn(&ProgramBuilder) -> Result<()> + Send;

#[derive(Default)]
pub(crate) struct Suite {
    section: &'static str,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub(crate) section: &'static str,
    /// Upstream's name, with any template arguments in `<>`.
    pub(crate) name: String,
    pub(crate) build: Box<Build>,
    condition: Option<(&'static str, bool)>,
}

impl Suite {
    pub(crate) fn section(mut self, name: &'static str, register: fn(&mut Self)) -> Self {
        self.section = name;
        register(&mut self);
        self
    }

    pub(crate) fn add_program(
        &mut self,
        name: impl Into<String>,
        build: impl Fn(&ProgramBuilder) -> Result<()> + Send + 'static,
    ) -> &mut Entry {
        let (section, name, build) = (self.section, name.into(), Box::new(build));
        self.entries.push(Entry {
            section,
            name,
            build,
            condition: None,
        });
        self.entries.last_mut().unwrap()
    }

    /// Adds a program that has only a main module and one result.
    pub(crate) fn add(
        &mut self,
        name: impl Into<String>,
        build: impl Fn(Module<'_>) -> Result<Instruction<'_>> + Send + 'static,
    ) {
        self.add_program(name, move |p| {
            p.main_module().add_return(&[build(p.main_module())?])
        });
    }

    /// Adds such a program once for each element type.
    pub(crate) fn typed(
        &mut self,
        name: &str,
        types: &[DataType],
        build: impl Fn(Module<'_>, DataType) -> Result<Instruction<'_>> + Copy + Send + 'static,
    ) {
        for &t in types {
            self.add(format!("{name}<{t}>"), move |mm| build(mm, t));
        }
    }
}

impl Entry {
    /// Fixes a condition, which a generated input would leave to chance.
    pub(crate) fn given(&mut self, parameter: &'static str, value: bool) {
        self.condition = Some((parameter, value));
    }

    /// The name without template arguments, as the disabled lists have it.
    pub(crate) fn base_name(&self) -> &str {
        self.name
            .split_once('<')
            .map_or(&self.name, |(base, _)| base)
    }

    pub(crate) fn verify(&self, verifier: &Verifier) -> Result<Report, BoxError> {
        let program = build(&self.build)?;
        saving::check(&program)?;
        let mut case = Case::new(self.base_name(), &program);
        if let Some((parameter, value)) = self.condition {
            case = case.input(parameter, Argument::scalar(value));
        }
        // As upstream, run a dynamic input at its largest.
        for parameter in program
            .parameters()
            .iter()
            .filter(|parameter| parameter.shape().is_dynamic())
        {
            let largest = Shape::new(parameter.shape().data_type(), parameter.shape().lengths())?;
            case = case.input(parameter.name(), Argument::generate(&largest, 0)?);
        }
        Ok(verifier.verify(&case)?)
    }
}

pub(crate) fn build(fill: impl FnOnce(&ProgramBuilder) -> Result<()>) -> Result<Program> {
    let builder = ProgramBuilder::new()?;
    fill(&builder)?;
    builder.build()
}
