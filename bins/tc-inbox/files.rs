//! The files of a job, which are on disk only while its turn is.

use std::{fs, path::PathBuf, process::Stdio};

use tc_chats::{File, Store};
use tc_config::{program, state};
use tc_events::{Class, Failure, Result};

use crate::lane::Job;

const MOST_FILES: usize = 20;

/// Gives the job an `--attach` for each file, or tells the model why there is none.
pub fn fetch(channel: &str, mut job: Job) -> Job {
    for (count, file) in job.files.clone().iter().enumerate() {
        let fetched = match count < MOST_FILES {
            true => download(channel, &job, file),
            false => Err(Failure::new(Class::Limit, format!("a turn takes {MOST_FILES} files"))),
        };
        match fetched {
            Ok(path) => job.inbound.args.push(format!("--attach={}", path.display())),
            Err(failure) => excuse(&mut job, file, &failure.message),
        }
    }
    job
}

/// Takes out the file for which the turn was refused, and says whether there was one.
pub fn leave_out(job: &mut Job, failure: &Failure) -> Result<bool> {
    let paths = job.files.iter().map(|file| Ok(path(job, file)?.display().to_string()));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let blamed = paths
        .iter()
        .enumerate()
        .find_map(|(at, path)| Some((at, failure.message.split_once(path)?.1)));
    let Some((at, cause)) = blamed else { return Ok(false) };
    let file = job.files.remove(at);
    excuse(job, &file, cause.trim_start_matches([':', ' ']));
    Ok(true)
}

pub fn remove(job: &Job) -> Result<()> {
    // Most jobs have no folder.
    let _ = fs::remove_dir_all(folder(job)?);
    Ok(())
}

fn excuse(job: &mut Job, file: &File, cause: &str) {
    job.add_input(&format!(
        "The file {:?} came with the message, and cannot be read: {cause}",
        file.name
    ));
}

fn download(channel: &str, job: &Job, file: &File) -> Result<PathBuf> {
    let path = path(job, file)?;
    if !path.exists() {
        let mut command = program::command("tc-channel");
        command.args(["fetch", "--", channel, &file.source]).stdin(Stdio::null());
        let output = command.output().map_err(|error| program::cannot_start(&command, &error))?;
        if !output.status.success() {
            return Err(Failure::new(Class::Input, String::from_utf8_lossy(&output.stderr).trim()));
        }
        state::replace(&path, &output.stdout)?;
    }
    Ok(path)
}

/// It keeps what is harmless of the file's name, since the model is told that.
fn path(job: &Job, file: &File) -> Result<PathBuf> {
    let name = file.name.replace(|c: char| !c.is_alphanumeric() && !"-._".contains(c), "_");
    let name =
        name[name.ceil_char_boundary(name.len().saturating_sub(100))..].trim_start_matches('.');
    let own = blake3::hash(file.source.as_bytes()).to_hex();
    Ok(folder(job)?.join(&own[..16]).join(if name.is_empty() { "file" } else { name }))
}

fn folder(job: &Job) -> Result<PathBuf> {
    Ok(Store::dir()?.join("files").join(&job.id))
}
