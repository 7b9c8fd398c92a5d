//! The turns of the REPL, on one resident driver.

use std::{
    fs::File,
    io::{Seek, SeekFrom},
    os::unix::process::CommandExt,
    path::Path,
    process::Stdio,
};

use anstyle::Style;
use nix::unistd::setsid;
use tc_config::{
    Options, Settings,
    driver::{self, Driver},
    models, paths, program,
};
use tc_events::{
    Class, Done, Event, Failure, Inbound, OnConfirm, OrFail, Origin, Outcome, Reader, Result, Via,
    text, transcript,
};

use crate::{
    args::Args,
    renderer::{Carried, Renderer},
    terminal::{self, Terminal},
};

pub struct Conversation {
    options: Options,
    settings: Settings,
    terminal: Terminal,
    driver: Driver,
    /// As the last `session` event named it.
    session: Option<String>,
}

impl Conversation {
    pub fn open(args: Args, settings: Settings, terminal: Terminal) -> Result<Self> {
        let session = match args.options.continue_last && args.options.session.is_none() {
            true => Some(last_session(&settings.workspace)?),
            false => args.options.session.clone(),
        };
        let mut command = driver::command();
        command.args(&args.words);
        // Apart from the terminal, the stages get no Ctrl-C: the driver stops them. In a mere
        // background group, a key's command that read the terminal would freeze them all.
        // SAFETY: `setsid` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        let driver = Driver::new(command);
        terminal.catch_signals(driver.stopper())?;
        Ok(Self { options: args.options, settings, terminal, driver, session })
    }

    /// Says where we are. In an old session it shows the last turn, and asks what that left open.
    pub fn greet(&mut self) -> Result<()> {
        let Some(mut file) = self.transcript()? else { return self.banner(None) };
        let (last, start) = transcript::last_turn(&file).or_fail(Class::Storage, "the session")?;
        self.banner(last.turn.as_ref().and_then(|turn| turn.directives.model.as_deref()))?;
        file.seek(SeekFrom::Start(start)).or_fail(Class::Storage, "the session")?;
        terminal::print("")?;
        // A damaged line is reported by the renderer, and repaired by the next turn.
        let _ = Renderer::start(&self.settings, &["--replay"], file.into())?.finish();
        match last.parked().and_then(|_| self.ask()) {
            Some(answer) => self.converse(answer),
            None => Ok(()),
        }
    }

    /// Settings that no longer load leave the last good ones; the turn will say what is wrong.
    pub fn reload_settings(&mut self) -> &Settings {
        if let Ok(settings) = Settings::load(&self.settings.workspace) {
            self.settings = settings;
        }
        &self.settings
    }

    pub fn say(&mut self, text: String) -> Result<()> {
        let attach = self.options.attach.iter().map(|path| format!("--attach={}", path.display()));
        self.converse(Inbound { text, args: attach.collect(), ..Inbound::default() })
    }

    /// Says how to come back, if there is anything to come back to.
    pub fn close(self) -> Result<()> {
        let (Some(name), Some(_)) = (&self.session, self.transcript()?) else { return Ok(()) };
        let workspace = self.settings.workspace.to_string_lossy();
        let place =
            self.options.project_dir.as_ref().and_then(|_| shlex::try_quote(&workspace).ok());
        let place = place.map(|dir| format!(" -C {dir}")).unwrap_or_default();
        terminal::remark(&format!("To come back: tinyclaw{place} -s {name}"))
    }

    fn banner(&self, chosen_model: Option<&str>) -> Result<()> {
        let model = models::choose(&self.settings, chosen_model.or(self.options.model.as_deref()));
        let workspace = &self.settings.workspace;
        let place = match paths::home().and_then(|home| workspace.strip_prefix(home).ok()) {
            Some(rest) => Path::new("~").join(rest),
            None => workspace.clone(),
        };
        let name = terminal::paint("TinyClaw", Style::new().bold());
        let facts = format!("{} · {}", model.as_deref().unwrap_or("no model"), place.display());
        terminal::print(&format!("{name} · {}", text::printable(&facts)))?;
        terminal::remark("/help for commands · Alt-Enter for a new line · Ctrl-D to leave")?;
        if self.options.no_session {
            terminal::remark("With --no-session, each message stands alone.")?;
        }
        model.err().iter().for_each(text::complain);
        Ok(())
    }

    /// Runs a turn, and more of it for as long as the person answers its questions.
    fn converse(&mut self, mut inbound: Inbound) -> Result<()> {
        let mut carried = Carried::default();
        loop {
            terminal::print("")?;
            let done = self.turn(inbound, &mut carried)?;
            if done.status != Outcome::Parked {
                return Ok(());
            }
            let Some(answer) = self.ask() else {
                let advice = self.session.as_ref().and_then(|name| done.advice(name));
                terminal::print("")?;
                return terminal::remark(&advice.or(done.waiting).unwrap_or_default());
            };
            inbound = answer;
        }
    }

    fn turn(&mut self, inbound: Inbound, carried: &mut Carried) -> Result<Done> {
        let origin = Origin { via: Via::Repl, ..Origin::default() };
        let inbound = Inbound { session: self.session.clone(), origin, ..inbound };
        let mut renderer = Renderer::start(&self.settings, &[], Stdio::piped())?;
        renderer.catch_up(carried);
        self.terminal.without_echo(|| {
            let done = self.driver.turn(inbound, |line| {
                match &line.event {
                    Event::Session(new) if !new.unsaved => self.session = Some(new.id.clone()),
                    Event::User(_) => self.options.attach.clear(),
                    _ => {}
                }
                carried.see(&line);
                renderer.draw(&line);
            });
            // A file that cannot be attached must not fail every later message too.
            if done.exit != 0 {
                self.options.attach.clear();
            }
            renderer.finish().map(|()| done)
        })
    }

    /// The message that answers the parked call, if the person gives one.
    fn ask(&self) -> Option<Inbound> {
        let asks = self.options.on_confirm.is_none_or(|action| action == OnConfirm::Ask);
        let approval = program::ask_person(self.session.as_ref().filter(|_| asks)?)?;
        Some(Inbound { approval: Some(approval), ..Inbound::default() })
    }

    fn transcript(&self) -> Result<Option<File>> {
        let path = self.session.as_deref().map(paths::session_file).transpose()?;
        Ok(path.and_then(|path| File::open(path).ok()))
    }
}

/// The session that `-c` means. `tc-dispatch` knows, and on its own it stores nothing.
fn last_session(workspace: &Path) -> Result<String> {
    let mut command = program::command("tc-dispatch");
    command.args(["--continue", "--no-stdin", "/status", "-C"]).arg(workspace);
    let output = command.output().map_err(|error| program::cannot_start(&command, &error))?;
    let mut lines = Reader::new(&output.stdout[..]);
    while let Some(raw) = lines.read()? {
        match raw.parse()?.event {
            Event::Session(session) => return Ok(session.id),
            Event::Error(failure) => return Err(failure),
            _ => {}
        }
    }
    Err(Failure::new(Class::Stage, format!("tc-dispatch named no session ({})", output.status)))
}
