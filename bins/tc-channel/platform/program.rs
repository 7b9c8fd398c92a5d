//! A channel that is an executable, which is run as `listen`, `deliver` or `fetch SOURCE`.

use std::{
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use serde_json::json;
use tc_chats::Message;
use tc_config::{program, settings::channels::Custom};
use tc_events::{Act, Address, Class, Event, Kind, OrFail, Outbound, Reader, Result, exit};
use tc_extend::{
    child::{self, End, Job},
    executable::Launcher,
};

use super::{Fault, Outcome, Place, Platform, api::MAX_FILE_BYTES};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub struct Program {
    link: Arc<Link>,
    settings: Custom,
    token: Option<String>,
}

impl Program {
    pub fn new(link: Arc<Link>, settings: &Custom) -> Result<Self> {
        let what = format_args!("channels.custom.{}.run", link.channel);
        settings.run.first().ok_or("it names no program").or_fail(Class::Config, what)?;
        let token = settings.token.as_ref().map(|it| link.reveal("token", Some(it))).transpose()?;
        Ok(Self { link, settings: settings.clone(), token })
    }

    fn command(&self, args: &[&str]) -> Command {
        let (run, launcher) = (&self.settings.run, Launcher::apart(&self.link.settings));
        let mut command = launcher.command(run[0].as_ref(), &run[1..]);
        command.args(args);
        command.envs(self.token.iter().map(|token| ("CHANNEL_TOKEN", token)));
        command
    }

    /// Runs it with pipes, and gives what `talk` gave if it then ends well.
    fn converse<T>(&self, args: &[&str], talk: impl FnOnce(&mut Child) -> Result<T>) -> Outcome<T> {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                program::die_with_parent();
                Ok(())
            })
        };
        let mut child = command.spawn().map_err(|error| self.missing(&error))?;
        let heard = talk(&mut child).inspect_err(|_| drop(child.kill()));
        let end = child.wait().or_fail(Class::Stage, &self.settings.run[0])?.into();
        let heard = heard?;
        self.judge(end, "").map(|()| heard)
    }

    fn deliver(&self, to: &Address, act: Act, text: &str, id: Option<String>) -> Outcome<()> {
        let outbound = Outbound { text: text.into(), to: Some(to.clone()), id, act, session: None };
        let stdin = Event::Outbound(outbound).to_line();
        let job = Job { stdin: &stdin, timeout: Some(TIME_LIMIT), cap: 1000, ..Job::default() };
        let ran =
            child::run(self.command(&["deliver"]), job).map_err(|error| self.missing(&error))?;
        self.judge(ran.end, ran.stderr.text().trim())
    }

    /// Its exit codes mean what ours do.
    fn judge(&self, end: End, said: &str) -> Outcome<()> {
        let class = match end {
            End::Exited(0) => return Ok(()),
            End::Exited(code) => match u8::try_from(code) {
                Ok(exit::USAGE) => Class::Config,
                Ok(exit::LATER) => Class::Overload,
                Ok(exit::CREDENTIALS) => Class::Auth,
                _ => Class::Format,
            },
            End::Signalled(_) | End::TimedOut => Class::Timeout,
        };
        Err(Fault::new(class, format!("{}: {end} {said}", self.settings.run[0]).trim_end()))
    }

    fn missing(&self, error: &std::io::Error) -> Fault {
        Fault::new(Class::Config, format!("cannot start {}: {error}", self.settings.run[0]))
    }

    fn relay(&self, child: &mut Child) -> Result<()> {
        let Some((mut acks, stdout)) = child.stdin.take().zip(child.stdout.take()) else {
            return Ok(());
        };
        // A program that has no use for acknowledgements need not read them.
        fcntl(&acks, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).or_fail(Class::Stage, "a pipe")?;
        self.link.connected()?;
        let mut lines = Reader::new(stdout);
        while let Some(line) = lines.read()? {
            if line.kind().is_ok_and(|kind| kind != Kind::Inbound) {
                continue;
            }
            match serde_json::from_slice::<Message>(line.bytes) {
                Ok(message) => {
                    self.link.receive(&message)?;
                    let _ = acks.write(
                        format!("{}\n", json!({"type": "ack", "id": message.id})).as_bytes(),
                    );
                }
                Err(error) => {
                    self.link.warn(format_args!("line {} is no message: {error}", line.number))
                }
            }
        }
        Ok(())
    }
}

impl Platform for Program {
    fn format(&self) -> Format {
        let dialect = if self.settings.markdown { Dialect::Markdown } else { Dialect::Plain };
        Format { dialect, limit: self.settings.max_length, unit: Unit::Chars }
    }

    fn listen(&self) -> Outcome<()> {
        self.converse(&["listen"], |child| self.relay(child))
    }

    fn send(&self, to: &Address, piece: &Piece, place: Place<'_>) -> Outcome<String> {
        let id = format!("{}:{}", place.reply, place.index);
        self.deliver(to, Act::Say, &piece.text, Some(id.clone())).map(|()| id)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        self.converse(&["fetch", source], |child| {
            let mut bytes = Vec::new();
            if let Some(stdout) = child.stdout.take() {
                stdout
                    .take(MAX_FILE_BYTES + 1)
                    .read_to_end(&mut bytes)
                    .or_fail(Class::Stage, source)?;
            }
            Ok(bytes)
        })
    }
}
