//! Lists what a workspace promises, one line for each item, as cargo-public-api renders it.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::Path,
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use rustdoc_types::{Attribute, Crate, GenericBound, Id, Item, ItemEnum, StructKind};
use serde_json::Value;

use crate::workspace::output_of;

/// These change how the crates are built, and hide or add no item.
const BUILD_FEATURES: [&str; 2] = ["link", "test-kernels"];

pub(super) fn of_workspace(workspace: &Path, target: &Path) -> Result<BTreeSet<String>> {
    let cargo = || {
        let mut command = Command::new("cargo");
        command
            .current_dir(workspace)
            .env("CARGO_TARGET_DIR", target);
        command
    };
    let metadata = output_of(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;

    let mut lines = BTreeSet::new();
    let mut libraries = Vec::new();
    let mut doc = cargo();
    doc.args(["doc", "--quiet", "--no-deps", "--lib"])
        .env("DOCS_RS", "1")
        .env("RUSTC_BOOTSTRAP", "1")
        .env(
            "RUSTDOCFLAGS",
            "-Zunstable-options --output-format=json --cap-lints=allow",
        );
    let packages = metadata["packages"].as_array().context("no packages")?;
    for package in packages
        .iter()
        .filter(|package| package["publish"].is_null())
    {
        let name = package["name"].as_str().context("no package name")?;
        doc.args(["--package", name]);
        for feature in package["features"]
            .as_object()
            .context("no features")?
            .keys()
        {
            lines.insert(format!("feature {name}/{feature}"));
            if !BUILD_FEATURES.contains(&feature.as_str()) {
                doc.arg(format!("--features={name}/{feature}"));
            }
        }
        libraries.push(
            package["targets"][0]["name"]
                .as_str()
                .context("no library")?,
        );
    }
    output_of(&mut doc)?;

    let listings = libraries
        .iter()
        .map(|name| Listing::read(&target.join(format!("doc/{name}.json")), &libraries))
        .collect::<Result<Vec<_>>>()?;
    for listing in &listings {
        lines.extend(listing.lines.iter().map(|line| line.text.clone()));
        for (path, origin) in &listing.reexports {
            lines.extend(reexported(path, origin, &listings));
        }
    }
    Ok(lines)
}

struct Line {
    /// The item, with every path of the workspace but its own cut to the last name.
    text: String,
    /// The type, trait or function of the crate that the item is or belongs to.
    owner: Option<Id>,
}

struct Listing {
    library: Crate,
    lines: Vec<Line>,
    /// The public path and the defining path of each item that another crate defines.
    reexports: Vec<(String, Vec<String>)>,
}

static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+)(?:::\w+)*::(\w+)").unwrap());

impl Listing {
    fn read(file: &Path, libraries: &[&str]) -> Result<Self> {
        let library: Crate = serde_json::from_slice(&fs::read(file)?)
            .context("rustdoc's format has changed; update public-api and rustdoc-types")?;
        let api = public_api::Builder::from_rustdoc_json(file)
            .omit_blanket_impls(true)
            .build()?;
        let parents: HashMap<_, _> = api
            .items()
            .map(|item| (item.id(), item.parent_id()))
            .collect();
        let is_module = |id: &Id| matches!(library.index[id].inner, ItemEnum::Module(_));

        let (mut lines, mut reexports) = (Vec::new(), Vec::new());
        for public in api.items() {
            let (item, text) = (&library.index[&public.id()], public.to_string());
            if promises_nothing(item, public.parent_id(), &library) {
                continue;
            }
            if let ItemEnum::Use(import) = &item.inner
                && let Some(origin) = import.id.and_then(|id| library.paths.get(&id))
            {
                reexports.push((text.replace("pub use ", ""), origin.path.clone()));
            }
            let owner = std::iter::successors(Some(public.id()), |id| *parents.get(id)?)
                .take_while(|id| !is_module(id))
                .last();
            let mut is_own_path = !text.starts_with("impl");
            let text = PATH.replace_all(&text, |path: &Captures| {
                let may_move = libraries.contains(&&path[1]) && !std::mem::take(&mut is_own_path);
                path[if may_move { 2 } else { 0 }].to_owned()
            });
            let text = with_sorted_supertraits(&text)
                + &closed_members(item, &library).unwrap_or_default();
            lines.push(Line { text, owner });
        }
        Ok(Self {
            library,
            lines,
            reexports,
        })
    }
}

/// No caller depends on who writes a destructor or a comparison, and the methods of a trait's
/// implementation are the trait's.
fn promises_nothing(item: &Item, parent: Option<Id>, library: &Crate) -> bool {
    let implemented = |item: &Item| match &item.inner {
        ItemEnum::Impl(block) => Some(library.paths.get(&block.trait_.as_ref()?.id)?.path.last()?),
        _ => None,
    };
    match item.inner {
        ItemEnum::Function(_) => {
            parent.is_some_and(|id| implemented(&library.index[&id]).is_some())
        }
        _ => implemented(item).is_some_and(|name| name == "Drop" || name == "StructuralPartialEq"),
    }
}

fn with_sorted_supertraits(text: &str) -> String {
    match text.split_once(": ") {
        Some((name, bounds)) if name.starts_with("pub trait ") => {
            let bounds: BTreeSet<_> = bounds.split(" + ").collect();
            format!("{name}: {}", Vec::from_iter(bounds).join(" + "))
        }
        _ => text.to_owned(),
    }
}

/// The lines of the item that `origin` defines, as they would read if `path` defined it.
fn reexported(path: &str, origin: &[String], listings: &[Listing]) -> Vec<String> {
    let name = origin.last().map_or("", String::as_str);
    let own_path = Regex::new(&format!(r"\b{}(::\w+)*?::{name}\b", origin[0])).unwrap();
    let mut lines = Vec::new();
    for Listing {
        library,
        lines: all,
        ..
    } in listings
    {
        let defines = |id: Id| {
            library
                .paths
                .get(&id)
                .is_some_and(|item| item.path == origin)
        };
        let own = all.iter().filter(|line| line.owner.is_some_and(defines));
        lines.extend(own.map(|line| own_path.replace(&line.text, path).into_owned()));
    }
    lines
}

/// The members of an item that users match, construct or implement whole: one more is a break.
fn closed_members(item: &Item, library: &Crate) -> Option<String> {
    let is_sealed = |bound: &GenericBound| {
        matches!(bound, GenericBound::TraitBound { trait_, .. }
            if library.paths.get(&trait_.id).is_none_or(|path| path.path.iter().any(|name| name.eq_ignore_ascii_case("sealed"))))
    };
    let members = match &item.inner {
        _ if item.attrs.contains(&Attribute::NonExhaustive) => return None,
        ItemEnum::Enum(item) => &item.variants,
        ItemEnum::Struct(item) => match &item.kind {
            StructKind::Plain {
                fields,
                has_stripped_fields: false,
            } => fields,
            _ => return None,
        },
        ItemEnum::Trait(item) if !item.bounds.iter().any(is_sealed) => &item.items,
        _ => return None,
    };
    let names: Vec<_> = members
        .iter()
        .filter_map(|id| library.index.get(id))
        .filter(
            |member| !matches!(&member.inner, ItemEnum::Function(function) if function.has_body),
        )
        .filter_map(|member| member.name.as_deref())
        .collect();
    Some(format!(" {{ {} }}", names.join(", ")))
}
