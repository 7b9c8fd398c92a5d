//! `models`, `providers` and `models auth add`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use nix::sys::termios::{self, LocalFlags, SetArg};
use serde_json::json;
use tc_config::{Settings, input, models, paths};
use tc_events::{Class, Failure, OrFail, Output, Result, text};
use tc_http::endpoint;

use super::table::{self, short};

const MAX_KEY_BYTES: u64 = 16 << 10;

pub fn models(all: bool, json: bool, out: &mut Output) -> Result<()> {
    let settings = Settings::here()?;
    let default = models::resolve(&settings, None).map(|target| target.name).unwrap_or_default();
    let (aliases, mut rows) = (models::aliases(&settings), Vec::new());
    for known in models::providers(&settings)?.iter().filter(|known| all || known.is_ready()) {
        // A local server has whatever models its owner gave it.
        let served = (known.provider.local && known.is_ready()).then(|| endpoint::served_by(known));
        let (served, mut ids) = (served.flatten().unwrap_or_default(), known.model_ids());
        let unlisted = served.iter().map(String::as_str).chain(known.default_model());
        unlisted.for_each(|id| ids.extend((!ids.contains(&id)).then_some(id)));
        for id in ids {
            let (name, model) = (format!("{}/{id}", known.name), known.model(id)?);
            let aliases: Vec<_> =
                aliases.iter().filter(|(_, it)| **it == name).map(|(alias, _)| *alias).collect();
            if json {
                out.copy(json!({
                    "name": name, "aliases": aliases, "default": name == default, "ready": known.is_ready(),
                    "context_window": model.context_window, "max_tokens": model.max_tokens, "price": model.price,
                }).to_string());
                continue;
            }
            let unknown = || "?".to_owned();
            rows.push([
                format!("{} {name}", if name == default { '*' } else { ' ' }),
                aliases.join(", "),
                model.context_window.map_or_else(unknown, |tokens| short(tokens.get())),
                model.price.map_or_else(unknown, |price| format!("{:.2}", price.input)),
                model.price.map_or_else(unknown, |price| format!("{:.2}", price.output)),
            ]);
        }
    }
    match rows.is_empty() {
        true if json => {}
        true => text::complain(
            "no model is set up: `tinyclaw providers` says what each needs, and --all lists them all",
        ),
        false => table::print(["  MODEL", "ALIAS", ">WINDOW", ">$/M IN", ">$/M OUT"], rows, out),
    }
    Ok(())
}

pub fn providers(json: bool, out: &mut Output) -> Result<()> {
    let mut rows = Vec::new();
    for known in models::providers(&Settings::here()?)? {
        let (keys, name) = (known.keys(), &known.name);
        let place = known
            .url("")
            .map_or_else(|_| known.provider.command.join(" "), |url| tc_http::public(&url));
        let status = match keys.secrets.len() {
            0 if known.is_ready() => "ready".into(),
            0 if known.needs_key() => format!("needs {}", known.provider.key_variables[0]),
            0 => format!("use -m {name}/MODEL"),
            1 => format!("ready: a key in {}", keys.source),
            count => format!("ready: {count} keys in {}", keys.source),
        };
        if json {
            out.copy(json!({
                "name": name, "ready": known.is_ready(), "status": status, "api": known.provider.api,
                "url": place, "keys": keys.secrets.len(),
            }).to_string());
        }
        rows.push([name.clone(), status, place]);
    }
    if !json {
        table::print(["PROVIDER", "STATUS", "URL"], rows, out);
    }
    Ok(())
}

pub fn add_key(provider: &str, replace: bool, out: &mut Output) -> Result<()> {
    if models::provider(&Settings::here()?, provider)?.is_none() {
        return Err(Failure::new(
            Class::Usage,
            "there is no such provider; `tinyclaw providers` lists them",
        ));
    }
    let key = input::decode(read_key(provider).or_fail(Class::Input, "cannot read the key")?);
    models::store_key(provider, &key, replace)?;
    out.copy(format!("Stored a key for {provider} in {}", paths::credentials_file()?.display()));
    let keys = models::provider(&Settings::here()?, provider)?.map(|known| known.keys());
    if let Some(keys) = keys.filter(|keys| std::env::var_os(&keys.source).is_some()) {
        text::complain(format_args!(
            "{} is set, and is used in its place until it is unset",
            keys.source
        ));
    }
    Ok(())
}

/// At a terminal it is asked for, and not shown.
fn read_key(provider: &str) -> io::Result<Vec<u8>> {
    let (stdin, mut key) = (io::stdin(), Vec::new());
    let mut input = stdin.lock().take(MAX_KEY_BYTES);
    if !stdin.is_terminal() {
        return input.read_to_end(&mut key).map(|_| key);
    }
    let before = termios::tcgetattr(&stdin)?;
    let mut hidden = before.clone();
    hidden.local_flags.remove(LocalFlags::ECHO);
    hidden.local_flags.insert(LocalFlags::ECHONL);
    termios::tcsetattr(&stdin, SetArg::TCSANOW, &hidden)?;
    let read = write!(io::stderr(), "Key for {provider}: ")
        .and_then(|()| input.read_until(b'\n', &mut key));
    termios::tcsetattr(&stdin, SetArg::TCSANOW, &before)?;
    read.map(|_| key)
}
