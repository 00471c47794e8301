//! Fetches a model's files from Hugging Face, once. The example `generate` uses this file too.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The folder `name` among the user's caches.
pub(crate) fn default_cache(name: &str) -> Result<PathBuf, BoxError> {
    let set = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let caches = set
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(caches
        .ok_or("there is no home folder; give `--cache FOLDER`")?
        .join(name))
}

/// The path of `file` under `cache`, where it is put if it is not there yet.
pub(crate) fn fetch(repository: &str, file: &str, cache: &Path) -> Result<PathBuf, BoxError> {
    let path = cache.join(repository).join(file);
    if !path.is_file() {
        let hub =
            std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
        let url = format!(
            "{}/{repository}/resolve/main/{file}",
            hub.trim_end_matches('/')
        );
        eprintln!("Downloading {url}");
        download(&url, &path).map_err(|error| {
            format!(
                "cannot download to {}: {error}; `--model FOLDER` uses a copy of your own",
                path.display()
            )
        })?;
    }
    Ok(path)
}

/// The file gets its name only when it is whole: a body that is cut short is an error in ureq.
fn download(url: &str, path: &Path) -> Result<(), BoxError> {
    let folder = path.parent().ok_or("the path has no folder")?;
    std::fs::create_dir_all(folder)?;
    let agent = ureq::builder()
        .try_proxy_from_env(true)
        .timeout_read(std::time::Duration::from_secs(300))
        .build();
    let response = agent.get(url).call()?;

    let length = response
        .header("Content-Length")
        .and_then(|length| length.parse().ok());
    let progress = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    progress.set_style(ProgressStyle::with_template(
        "{wide_bar} {bytes}/{total_bytes}, {eta} left",
    )?);
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut progress.wrap_read(response.into_reader()), &mut draft)?;
    progress.finish_and_clear();
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
