//! Makes the paths in a settings file relative to that file.
//!
//! Extensions start in the workspace. Left as it is, `hooks/audit` would run the workspace's file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::paths;

/// The settings that list folders of extensions.
const FOLDERS: [&str; 3] = ["/tools/folders", "/plugins/paths", "/skills/dirs"];

/// Resolves the folders and the commands in `settings` against `dir`.
pub fn anchor(settings: &mut Value, dir: &Path) {
    for pointer in FOLDERS {
        if let Some(Value::Array(folders)) = settings.pointer_mut(pointer) {
            folders.iter_mut().for_each(|folder| resolve(folder, dir, |_, _| true));
        }
    }
    commands(settings, dir, false);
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
