//! Tools that are files in a `tools/` folder. Each is asked to describe itself once for each change.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{Settings, blobs, paths, state};
use tc_events::ToolSpec;

use crate::{
    child::{End, Job},
    executable::{self, Launcher},
    spec,
    tools::{Catalog, Runner, Tool},
};

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A file that hung is not waited for on every run, and is tried again in case the machine was busy.
const RETRY_AFTER_SECONDS: i64 = 600;
const MAX_SPEC_BYTES: usize = 1 << 20;
const SIDE_BY_SIDE: usize = 8;

/// What the files of one folder last said, by name.
type Cache = BTreeMap<String, Description>;

#[derive(PartialEq, Serialize, Deserialize)]
struct Description {
    version: Version,
    spec: Result<ToolSpec, String>,
    /// When to ask again, in Unix seconds, even if the file is the same.
    expires: Option<i64>,
}

/// A file's inode, size and time of last change. Unlike `mtime`, `ctime` cannot be set back.
pub(crate) type Version = (u64, u64, i64, i64);

/// Adds the tools in `folder`, in the order of their files' names.
pub fn add_folder(catalog: &mut Catalog, settings: &Settings, folder: &Path) {
    let files = match executables(folder) {
        Ok(files) if files.is_empty() => return,
        Ok(files) => files,
        Err(error) if error.kind() == ErrorKind::NotFound => return,
        Err(error) => {
            return catalog.warnings.push(format!("cannot read {}: {error}", folder.display()));
        }
    };
    for (name, description) in describe_all(settings, folder, &files) {
        let path = folder.join(name);
        let added = description
            .spec
            .and_then(|spec| catalog.add(Tool::extension(spec, Runner::Executable(path.clone()))));
        if let Err(cause) = added {
            catalog.warnings.push(format!("skipped the tool {}: {cause}", path.display()));
        }
    }
}

/// The files that are meant to be tools, which a README or an editor's backup is not.
fn executables(folder: &Path) -> std::io::Result<BTreeMap<String, Version>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with(['.', '#']) || name.ends_with('~') {
            continue;
        }
        let is_script = || executable::first_line(&path).is_some_and(|line| line.starts_with("#!"));
        match fs::metadata(&path) {
            Ok(meta) if meta.is_file() && (meta.mode() & 0o111 != 0 || is_script()) => {
                files.insert(name, version(&meta));
            }
            Ok(_) => {}
            // A broken link: trying to run it gives the warning.
            Err(_) => drop(files.insert(name, Version::default())),
        }
    }
    Ok(files)
}

pub(crate) fn version(meta: &Metadata) -> Version {
    (meta.ino(), meta.size(), meta.ctime(), meta.ctime_nsec())
}

fn describe_all(settings: &Settings, folder: &Path, files: &BTreeMap<String, Version>) -> Cache {
    let cache_file = cache_file(folder);
    let saved = cache_file.as_ref().and_then(|path| fs::read(path).ok());
    let mut cache: Cache =
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let now = Timestamp::now().as_second();
    cache.retain(|name, known| {
        files.get(name) == Some(&known.version) && known.expires.is_none_or(|at| now < at)
    });
    let unknown: Vec<_> = files.iter().filter(|(name, _)| !cache.contains_key(*name)).collect();
    if unknown.is_empty() {
        return cache;
    }

    let launcher = &Launcher::apart(settings);
    let mut is_worth_saving = false;
    for group in unknown.chunks(SIDE_BY_SIDE) {
        thread::scope(|scope| {
            let start = |&(name, version): &(&String, &Version)| {
                let (path, version) = (folder.join(name), *version);
                (name.clone(), scope.spawn(move || describe(launcher, &path, version, now)))
            };
            for (name, asked) in group.iter().map(start).collect::<Vec<_>>() {
                let Ok(description) = asked.join() else { continue };
                is_worth_saving |= description.expires != Some(now);
                cache.insert(name, description);
            }
        });
    }
    if let (true, Some(path), Ok(bytes)) = (is_worth_saving, cache_file, serde_json::to_vec(&cache))
    {
        // Without the cache, a run is only slower.
        let _ = state::replace(&path, &bytes);
    }
    cache
}

fn cache_file(folder: &Path) -> Option<PathBuf> {
    let hash = blobs::hash(folder.as_os_str().as_encoded_bytes());
    Some(paths::cache_dir().ok()?.join(format!("tools-{}.json", &hash[..16])))
}

/// A quick failure expires at once: its cause may lie outside the file, as a missing library does.
fn describe(launcher: &Launcher<'_>, path: &Path, version: Version, now: i64) -> Description {
    let job = Job { timeout: Some(TIME_LIMIT), cap: MAX_SPEC_BYTES, ..Job::default() };
    let finished = launcher.run(path, &["--describe".into()], job);
    let hung = finished.as_ref().is_ok_and(|finished| matches!(finished.end, End::TimedOut));
    let spec = finished.and_then(|finished| match finished.ok() {
        _ if finished.stdout.is_cut() => Err("--describe printed more than 1 MiB".into()),
        true => parse(&finished.stdout.text()),
        false => Err(format!("--describe: {}", launcher.complaint(&finished))),
    });
    let expires = spec.is_err().then_some(now + if hung { RETRY_AFTER_SECONDS } else { 0 });
    Description { version, spec, expires }
}

fn parse(printed: &str) -> Result<ToolSpec, String> {
    let described = serde_json::from_str(printed).map_err(|error| {
        format!("--describe must print {{name, description, parameters}}: {error}")
    })?;
    spec::vet(&described)
}
