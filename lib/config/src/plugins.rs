//! Finds plugins: folders whose manifests are laid under the user's settings.

mod bundled;
pub mod manifest;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub use manifest::Manifest;
use serde::Deserialize;
use serde_json::Value;
use tc_events::{Class, Failure, OrFail, Result};

use crate::{
    layers::{self, Layer},
    paths,
    rule::wildcard,
    settings::plugins::Plugins,
};

/// A plugin that was found, of which nothing has been read yet.
pub struct Plugin {
    /// The name of its folder.
    pub id: String,
    /// Where it came from: `config`, `user`, `bundled` or `workspace`.
    pub origin: &'static str,
    /// Why it is not loaded, if it is not.
    pub off: Option<&'static str>,
    /// A bundled one has none until it is unpacked.
    dir: Option<PathBuf>,
}

impl Plugin {
    /// Its folder.
    pub fn dir(&self) -> Result<PathBuf> {
        let files = bundled::ALL.iter().find(|(id, _)| *id == self.id).map_or(&[][..], |it| it.1);
        self.dir.clone().map_or_else(|| bundled::unpack(&self.id, files), Ok)
    }

    /// Its manifest.
    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::read(&self.dir()?)
    }
}

/// The layers of the plugins that `own`, the user's layers, let load.
///
/// One that is broken is an error, as a wrong setting is: it may have been a guard.
pub(crate) fn layers(own: &[Layer], trusted: Option<&Path>) -> Result<Vec<Layer>> {
    let found = find(own, trusted, true)?;
    // The first found is laid last, and so wins where two set the same thing.
    let loaded = found.iter().rev().filter(|plugin| plugin.off.is_none());
    loaded.map(|plugin| Ok(yield_to(own, plugin.manifest()?.layer))).collect()
}

/// Takes out the providers and servers that the user has set up. Merged, the plugin's would get their keys.
fn yield_to(own: &[Layer], mut plugin: Layer) -> Layer {
    let is_set_up = |provider: &Value| {
        let is_hosted = provider["provider"].as_str().is_some_and(|name| name != "command");
        is_hosted
            || ["baseUrl", "url", "model", "command"].iter().any(|key| provider.get(key).is_some())
    };
    for Layer { value: theirs, .. } in own {
        for section in ["/models/providers", "/mcp/servers", "/web", "/speech"] {
            if let (Some(Value::Object(ours)), Some(theirs)) =
                (plugin.value.pointer_mut(section), theirs.pointer(section))
            {
                ours.retain(|name, _| !is_set_up(&theirs[name]));
            }
        }
    }
    plugin
}

/// Every plugin that there is. Of those with one name, the first is loaded.
pub fn find(own: &[Layer], workspace: Option<&Path>, is_trusted: bool) -> Result<Vec<Plugin>> {
    let choice = choice(own)?;
    let mut found = Vec::new();
    for path in &choice.paths {
        let what = format_args!("plugins.paths: {}", path.display());
        let path = paths::expand_home(path).canonicalize().or_fail(Class::Config, what)?;
        match path.join(manifest::FILE).exists() {
            true => found.push(at(path, "config")),
            false => found.extend(within(&path, "config")?),
        }
    }
    found.extend(within(&paths::config_dir()?.join("plugins"), "user")?);
    found.extend(bundled::ALL.iter().map(|&(id, _)| {
        let is_enabled = choice.enable.iter().any(|name| name == id);
        let off = (!is_enabled).then_some("not in plugins.enable");
        Plugin { id: id.into(), origin: "bundled", off, dir: None }
    }));
    if let Some(workspace) = workspace {
        let off = (!is_trusted).then_some("the workspace is not trusted");
        let plugins = within(&workspace.join(paths::WORKSPACE_DIR).join("plugins"), "workspace")?;
        found
            .extend(plugins.into_iter().map(|plugin| Plugin { off: off.or(plugin.off), ..plugin }));
    }
    if let Some(id) = choice.enable.iter().find(|id| !found.iter().any(|it| it.id == **id)) {
        let known = bundled::ALL.map(|(id, _)| id).join(", ");
        let message = format!("plugins.enable: there is no plugin {id}; the bundled ones: {known}");
        return Err(Failure::new(Class::Config, message));
    }
    for index in 0..found.len() {
        found[index].off =
            found[index].off.or(objection(&choice, &found[index].id, &found[..index]));
    }
    Ok(found)
}

/// The `plugins` section, which is needed before the other settings can be put together.
fn choice(own: &[Layer]) -> Result<Plugins> {
    let section = |layer: &Layer| {
        Some(Layer { source: String::new(), value: layer.value.get("plugins")?.clone() })
    };
    let merged = layers::merge(own.iter().filter_map(section).collect());
    Plugins::deserialize(merged).or_fail(Class::Config, "plugins")
}

fn objection(choice: &Plugins, id: &str, earlier: &[Plugin]) -> Option<&'static str> {
    let names_it = |names: &[String]| names.iter().any(|name| wildcard(name, id));
    if names_it(&choice.deny) {
        Some("in plugins.deny")
    } else if choice.allow.as_deref().is_some_and(|allow| !names_it(allow)) {
        Some("not in plugins.allow")
    } else if earlier.iter().any(|other| other.id == id && other.off.is_none()) {
        Some("another has its name")
    } else {
        None
    }
}

/// The folders in `dir`, by name.
fn within(dir: &Path, origin: &'static str) -> Result<Vec<Plugin>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.or_fail(Class::Config, format_args!("cannot read {}", dir.display()))?,
    };
    let dirs = entries.flatten().map(|entry| entry.path());
    let plugins = dirs.filter(|dir| dir.is_dir()).map(|dir| at(dir, origin));
    let mut plugins: Vec<_> = plugins.filter(|plugin| !plugin.id.starts_with('.')).collect();
    plugins.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(plugins)
}

fn at(dir: PathBuf, origin: &'static str) -> Plugin {
    let id = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let off = (!dir.join(manifest::FILE).exists()).then_some("it has no plugin.json5");
    Plugin { id, origin, off, dir: Some(dir) }
}
