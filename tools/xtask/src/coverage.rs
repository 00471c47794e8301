//! Writes docs/guide/coverage.md: which C functions have a safe wrapper, going by `#[doc(alias)]`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
    path::Path,
};

use anyhow::{Context, Result};
use syn::{Attribute, ImplItem, Item, LitStr, Type};

use crate::{
    headers::HEADER_SETS,
    workspace::{root, write_or_check},
};

const INTRODUCTION: &str = "# Coverage of the C APIs

Every function of the public C headers is in a `-sys` crate. This page shows which of them the safe crates
cover. `cargo xtask coverage` generates it; rustdoc's search also finds a wrapper by its C name.
";

pub(crate) fn run(check: bool) -> Result<()> {
    let (mut summary, mut sections) = (String::new(), String::new());
    for set in HEADER_SETS {
        let (Some(title), Some(folder)) = (set.library, set.output.strip_suffix("-sys/src")) else {
            continue;
        };
        let name = folder.trim_start_matches("extras/");
        let mut safe = SafeCrate::default();
        if root().join(folder).exists() {
            safe.read_folder(&root().join(folder).join("src"))?;
        }
        let declarations = fs::read_to_string(root().join(set.output).join("functions.rs"))?;
        let functions: BTreeSet<_> = declarations
            .split("pub fn ")
            .skip(1)
            .filter_map(|rest| rest.split('(').next())
            .collect();
        let (covered, raw_only): (Vec<&str>, Vec<&str>) = functions
            .iter()
            .partition(|function| safe.wrapper(function).is_some());

        writeln!(
            summary,
            "| {title} | {} | {} |",
            functions.len(),
            covered.len()
        )?;
        writeln!(
            sections,
            "\n## {title}\n\n| C function | in `{name}` |\n|---|---|"
        )?;
        for function in covered {
            writeln!(
                sections,
                "| `{function}` | {} |",
                safe.wrapper(function).unwrap_or_default()
            )?;
        }
        writeln!(
            sections,
            "\n<details><summary>Only in <code>{name}_sys</code></summary>\n"
        )?;
        raw_only
            .chunks(4)
            .try_for_each(|line| writeln!(sections, "`{}`", line.join("` `")))?;
        writeln!(sections, "\n</details>")?;
    }
    let page = format!(
        "{INTRODUCTION}\n| library | functions | covered |\n|---|---|---|\n{summary}{sections}"
    );
    write_or_check(&root().join("docs/guide/coverage.md"), &page, check)
}

#[derive(Default)]
struct SafeCrate {
    /// The items that carry each alias.
    aliases: BTreeMap<String, BTreeSet<String>>,
    /// Every word outside comments.
    words: BTreeSet<String>,
}

impl SafeCrate {
    fn wrapper(&self, function: &str) -> Option<String> {
        match self.aliases.get(function) {
            Some(items) => Some(
                items
                    .iter()
                    .map(|item| format!("`{item}`"))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            None => self
                .words
                .contains(function)
                .then(|| "called for you".to_owned()),
        }
    }

    fn read_folder(&mut self, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                self.read_folder(&path)?;
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                self.read_source(&fs::read_to_string(&path)?)
                    .with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }

    fn read_source(&mut self, source: &str) -> Result<()> {
        let code = source
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        self.words.extend(
            code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .map(str::to_owned),
        );
        for item in syn::parse_file(source)?.items {
            match item {
                Item::Fn(item) => self.note(&item.attrs, item.sig.ident.to_string()),
                Item::Struct(item) => self.note(&item.attrs, item.ident.to_string()),
                Item::Enum(item) => self.note(&item.attrs, item.ident.to_string()),
                Item::Trait(item) => self.note(&item.attrs, item.ident.to_string()),
                Item::Impl(block) => {
                    let Type::Path(owner) = &*block.self_ty else {
                        continue;
                    };
                    let owner = &owner
                        .path
                        .segments
                        .last()
                        .context("a type has a name")?
                        .ident;
                    for item in &block.items {
                        if let ImplItem::Fn(method) = item {
                            self.note(&method.attrs, format!("{owner}::{}", method.sig.ident));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn note(&mut self, attributes: &[Attribute], item: String) {
        for attribute in attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident("doc"))
        {
            // Doc comments and `doc(hidden)` fail to parse this way, and hold no alias.
            let _ = attribute.parse_nested_meta(|meta| {
                let alias: LitStr = meta.value()?.parse()?;
                self.aliases
                    .entry(alias.value())
                    .or_default()
                    .insert(item.clone());
                Ok(())
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_in_a_comment_covers_nothing() {
        let mut safe = SafeCrate::default();
        let source = r#"
            impl Stream {
                /// Unlike `hipDeviceReset`.
                #[doc(alias = "hipStreamCreate")]
                pub fn new() { call!(hipSetDevice(0)) }
            }"#;
        safe.read_source(source).unwrap();
        assert_eq!(
            safe.wrapper("hipStreamCreate").as_deref(),
            Some("`Stream::new`")
        );
        assert_eq!(
            safe.wrapper("hipSetDevice").as_deref(),
            Some("called for you")
        );
        assert_eq!(safe.wrapper("hipDeviceReset"), None);
    }
}
