//! What crosses the queue: a job's options, and each record's message.

use std::{fs, path::Path, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use tc_config::{Options, blobs, input, secrets::Secrets};
use tc_events::{Attachment, Class, Event, FORMAT_VERSION, Failure, OnConfirm, OrFail, Result};

/// A record on the work queue.
#[derive(Serialize, Deserialize)]
pub struct Task {
    /// The hash of its job's [`JobOptions`].
    pub options: String,
    /// The stream's number for the failed result that it is to replace, or 0.
    pub replaces: u64,
    pub text: String,
    pub input: Option<String>,
}

/// All that a job may say about its turns. It names no path, endpoint, setting or key.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobOptions {
    pub v: u32,
    pub model: Option<String>,
    pub think: Option<String>,
    pub system: Option<String>,
    pub schema: Option<String>,
    /// Each file's name, and its bytes in base64.
    pub attachments: Vec<(String, String)>,
    pub tools: Option<String>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub safe_mode: bool,
    pub denies_confirms: bool,
    pub quiet_ok: bool,
    pub max_rounds: Option<u32>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub timeout: Option<Duration>,
}

impl JobOptions {
    /// Reads the files that the options name, since no worker has them.
    pub fn gather(options: &Options, secrets: &Secrets) -> Result<Self> {
        let read = |path: &Path| {
            let bytes = fs::read(path).or_fail(Class::Input, path.display())?;
            Ok(str::from_utf8(&bytes)
                .map(|text| secrets.redact(text).as_bytes().to_vec())
                .unwrap_or(bytes))
        };
        let read_text = |path: &Path| {
            read(path).map(|bytes| secrets.redact(&input::decode(bytes)).into_owned())
        };
        let system = options.system.as_deref().map(|given| match given.strip_prefix('@') {
            Some(path) => read_text(path.as_ref()),
            None => Ok(secrets.redact(given).into()),
        });
        let attachments = options.attach.iter().map(|path| {
            Ok((
                path.file_name().unwrap_or_default().to_string_lossy().into(),
                STANDARD.encode(read(path)?),
            ))
        });
        Ok(Self {
            v: FORMAT_VERSION,
            model: options.model.clone(),
            think: options.think.clone(),
            system: system.transpose()?,
            schema: options.schema.as_deref().map(read_text).transpose()?,
            attachments: attachments.collect::<Result<_>>()?,
            tools: options.tools.clone(),
            allow: options.allow.clone(),
            deny: options.deny.clone(),
            safe_mode: options.safe_mode,
            denies_confirms: options.on_confirm == Some(OnConfirm::Deny),
            quiet_ok: options.quiet_ok,
            max_rounds: options.max_rounds,
            max_tokens: options.max_tokens,
            max_cost: options.max_cost,
            timeout: options.timeout,
        })
    }

    /// The same on every host, and the same when the job is given more money or time.
    pub fn fingerprint(&self) -> String {
        blobs::hash(&encode(&Self { max_cost: None, timeout: None, ..self.clone() }))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        match serde_json::from_slice::<Self>(bytes) {
            Ok(job) if job.v <= FORMAT_VERSION => Ok(job),
            _ => Err(Failure::new(
                Class::Config,
                "a newer TinyClaw submitted the job; upgrade the worker",
            )),
        }
    }

    /// Writes the job's files into `dir`, and gives the options that name them.
    pub fn unload(&self, dir: &Path) -> Result<Vec<String>> {
        let mut args = Vec::new();
        let mut write = |option: &str, name: &str, bytes: &[u8]| {
            // Of a name that came over the queue only the last part is used.
            let folder = dir.join(args.len().to_string());
            let path = folder.join(Path::new(name).file_name().unwrap_or("file".as_ref()));
            args.push(format!("{option}{}", path.display()));
            fs::create_dir(folder)
                .and_then(|()| fs::write(&path, bytes))
                .or_fail(Class::Storage, path.display())
        };
        self.system.iter().try_for_each(|text| write("--system=@", "system", text.as_bytes()))?;
        self.schema.iter().try_for_each(|text| write("--schema=", "schema", text.as_bytes()))?;
        for (name, bytes) in &self.attachments {
            write("--attach=", name, &STANDARD.decode(bytes).or_fail(Class::Input, name)?)?;
        }
        Ok(args)
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has only strings, numbers and lists")
}

/// The files that an event names, which a replay needs beside the transcript.
pub fn attachments(event: &Event) -> &[Attachment] {
    match event {
        Event::User(user) => &user.attachments,
        Event::ToolResult(result) => &result.attachments,
        _ => &[],
    }
}
