//! Makes the paths in a settings file relative to that file.
//!
//! Left as it is, `hooks/audit` would mean a file of whichever workspace the run is in.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::paths;

/// The settings that list folders of extensions.
const FOLDERS: [&str; 3] = ["/tools/folders", "/plugins/paths", "/skills/dirs"];

/// Resolves the folders, the files and the commands in `settings` against `dir`.
pub fn anchor(settings: &mut Value, dir: &Path) {
    for pointer in FOLDERS {
        if let Some(Value::Array(folders)) = settings.pointer_mut(pointer) {
            folders.iter_mut().for_each(|folder| resolve(folder, dir, |_, _| true));
        }
    }
    if let Some(Value::Object(stages)) = settings.get_mut("stages") {
        stages.values_mut().for_each(|words| commands(words, dir, true));
    }
    if let Some(program) = settings.pointer_mut("/browser/executablePath") {
        resolve(program, dir, |word, _| word.contains('/'));
    }
    commands(settings, dir, false);
}

/// Has the hooks and servers that a workspace's own `settings` define start there, unless they say not to.
pub fn start_in_workspace(settings: &mut Value) {
    let mark = |extension: &mut Value| {
        // Without a command, it only adjusts one of the user's.
        if let Value::Object(fields) = extension
            && (fields.contains_key("run") || fields.contains_key("command"))
        {
            fields.entry("inWorkspace").or_insert(true.into());
        }
    };
    if let Some(Value::Array(hooks)) = settings.get_mut("hooks") {
        hooks.iter_mut().for_each(mark);
    }
    if let Some(Value::Object(servers)) = settings.pointer_mut("/mcp/servers") {
        servers.values_mut().for_each(mark);
    }
}

fn commands(value: &mut Value, dir: &Path, is_command: bool) {
    match value {
        Value::Array(words) if is_command => {
            for (at, word) in words.iter_mut().enumerate() {
                resolve(word, dir, |word, path| at == 0 && word.contains('/') || path.is_file());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| commands(item, dir, false)),
        Value::Object(fields) => {
            // A secret.
            if let (1, Some(path)) = (fields.len(), fields.get_mut("file")) {
                resolve(path, dir, |_, _| true);
            }
            for (key, inner) in fields {
                commands(inner, dir, matches!(key.as_str(), "run" | "command"));
            }
        }
        _ => {}
    }
}

fn resolve(word: &mut Value, dir: &Path, is_path: impl Fn(&str, &Path) -> bool) {
    let Value::String(text) = word else { return };
    let path = dir.join(paths::expand_home(text.as_ref()));
    if is_path(text, &path) {
        *text = path.components().collect::<PathBuf>().to_string_lossy().into_owned();
    }
}
