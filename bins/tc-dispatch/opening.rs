//! The events that open a new turn.

use std::fmt::Write;

use tc_config::{blobs, paths, settings::extend::Moment, state, trust::Trust};
use tc_events::{
    Block, Event, Failure, Level, Log, Note, Recipe, Result, Said, Speaker, System, ToolSpec,
    Tools, Turn, Usage, User, Watched,
};
use tc_extend::{tools::Catalog, untrusted};

use crate::{
    agents::{self, Responder},
    attach, commands, directives,
    message::{Intent, Message},
    offer,
    prompt::{self, Prompt, Text},
    recall,
    request::Request,
    sessions,
    skills::Skills,
};

/// A turn with what the model needs for it, but for the message.
pub struct Setup {
    pub turn: Turn,
    pub prompt: Prompt,
    pub tools: Vec<ToolSpec>,
}

impl Setup {
    /// Gives a turn its tools and its system prompt, and notes in it what they were made from.
    pub fn complete(
        mut turn: Turn,
        texts: Vec<Text>,
        catalog: &Catalog,
        responder: Responder<'_>,
    ) -> Result<Self> {
        let has_skills = texts.iter().any(|text| text.name == crate::skills::LIST);
        let tools = offer::tools(catalog, responder, &turn, has_skills)?;
        turn.tools = offer::names(&tools);
        let prompt = prompt::build(responder, &turn, texts);
        turn.recipe.get_or_insert_default().quotes = prompt.quotes.clone();
        Ok(Self { turn, prompt, tools })
    }

    pub fn into_events(self) -> [Event; 3] {
        let Self { turn, prompt, tools } = self;
        [
            Event::Turn(turn.into()),
            Event::System(System { text: prompt.text }),
            Event::Tools(Tools { tools }),
        ]
    }
}

pub fn events(mut request: Request) -> Result<Vec<Event>> {
    let mut message = Message::new(&request)?;
    let if_changed = watched(&request);
    if if_changed.as_ref().map(|watched| is_stale(watched, &request)).transpose()? == Some(true) {
        return Ok(commands::Outcome::silent().into_events(&request, message));
    }
    message.hook(&request, Moment::MessageInbound, None)?;
    let outcome = match message.read(&request)? {
        Intent::Prompt => None,
        Intent::Program(name, argument) => {
            Some(commands::run_program(&request, &message, &name, &argument)?)
        }
        Intent::Directives(changes) => Some(commands::Outcome::changed(&request, &changes)?),
        Intent::Command(command, argument) => Some(command.run(&request, &message, &argument)?),
    };
    if let Some(outcome) = outcome {
        return Ok(outcome.into_events(&request, message));
    }
    let has_input = request.inbound.input.as_ref().is_some_and(|input| !input.trim().is_empty());
    if message.text.trim().is_empty() && !has_input && request.options.attach.is_empty() {
        return Err(Failure::usage("there is no prompt: give one as an argument, or pipe it in"));
    }
    let query = message.text.clone();
    let mut setup = set_up(&request, &mut message)?;
    setup.turn.if_changed = if_changed;
    message.hook(&request, Moment::PreRun, Some(&setup.turn.model))?;
    recall::add(&request.settings, &setup.turn, &query, &mut message);
    let user = user(&mut request, message.text)?;
    message.notes.extend(recall::said_by_jobs(&setup.turn.origin, &message.session)?);

    let session =
        sessions::header(message.session, &setup.turn.workspace, request.options.no_session);
    let mut events = vec![Event::Session(session)];
    // Before the turn, or the earlier answers would count as its rounds.
    let is_guest = request.inbound.origin.guest;
    events.extend(request.inbound.history.into_iter().flat_map(|said| earlier(said, is_guest)));
    events.extend(setup.into_events());
    events.push(Event::User(user));
    events.extend(message.notes.into_iter().map(|text| Event::Note(Note { text })));
    events.extend(warnings(message.warnings));
    Ok(events)
}

/// A table of what a message's system prompt and tools would cost. It runs no hook.
pub fn explain(request: &Request) -> Result<String> {
    let mut message = Message::new(request)?;
    let Setup { prompt, tools, .. } = set_up(request, &mut message)?;
    message.warnings.iter().for_each(tc_events::text::complain);
    let mut table = format!("{:>7}  PART\n", "BYTES");
    let mut row = |bytes: usize, name: &str| _ = writeln!(table, "{bytes:>7}  {name}");
    prompt.sizes.iter().for_each(|(name, bytes)| row(*bytes, name));
    row(prompt.text.len(), "= the system prompt");
    let size =
        |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.parameters.text().len();
    tools.iter().for_each(|tool| row(size(tool), &format!("tool {}", tool.name)));
    row(tools.iter().map(size).sum(), "= the tools");
    Ok(table)
}

/// Everything of a turn that does not depend on a hook.
pub fn set_up(request: &Request, message: &mut Message) -> Result<Setup> {
    let Request { options, settings, .. } = request;
    let mut catalog = Catalog::load(settings)?;
    offer::check_rules(&catalog, options)?;
    options.think.as_deref().map(directives::check_think).transpose()?;
    let skills = match request.may_use_skills() {
        true => Skills::load(settings)?,
        false => Skills::default(),
    };
    if request.may_use_skills() {
        message.expand(request, &skills)?;
    }
    let turn = Turn {
        model: request.model(&message.directives, message.wished_model.as_deref())?,
        schema: options.schema.as_deref().map(attach::schema).transpose()?,
        recipe: Some(Recipe { tools: options.tools.clone(), ..Recipe::default() }),
        ..turn(request, message)
    };
    let responder = Responder { settings, agent: request.agent.as_ref() };
    let texts = match &options.system {
        Some(given) => vec![Text::replacement(attach::system(given)?)],
        None if options.bare => Vec::new(),
        None => prompt::files::gather(responder, &turn.origin, &skills, &mut message.warnings)?,
    };
    let setup = Setup::complete(turn, texts, &catalog, responder)?;
    message.warnings.extend(setup.prompt.warnings.iter().cloned());
    message.warnings.append(&mut catalog.warnings);
    message.warnings.extend(skills.broken.iter().map(ToString::to_string));
    message.warnings.extend(distrust(request));
    Ok(setup)
}

/// The options and settings of a turn, resolved, but for those that can fail.
pub fn turn(request: &Request, message: &Message) -> Turn {
    let Request { options, settings, inbound, .. } = request;
    let mut turn = Turn {
        workspace: settings.workspace.clone(),
        run: options.run_id.clone().unwrap_or_else(sessions::fresh_name),
        origin: inbound.origin.clone(),
        max_rounds: options.max_rounds.or(settings.agent.max_rounds),
        max_cost: options.max_cost,
        max_tokens: options.max_tokens.or(settings.agent.max_tokens),
        think: options.think.clone().or_else(|| settings.agent.think.clone()),
        allow: options.allow.clone(),
        deny: options.deny.clone(),
        safe_mode: options.safe_mode,
        on_confirm: request.on_confirm(),
        bare: options.bare,
        quiet_ok: options.quiet_ok,
        memory_scope: agents::memory_scope(request.agent.as_ref(), &inbound.origin),
        directives: message.directives.clone(),
        ..Turn::default()
    };
    directives::obey(&mut turn);
    turn
}

pub fn warnings(messages: Vec<String>) -> impl Iterator<Item = Event> {
    messages.into_iter().map(|message| Event::Log(Log { level: Level::Warn, message }))
}

/// `text` is what the model is to read. The input is moved out of the request, as it may be large.
fn user(request: &mut Request, mut text: String) -> Result<User> {
    let attachments = request
        .options
        .attach
        .iter()
        .map(|path| attach::attachment(path, &request.settings.workspace));
    let attachments = attachments.collect::<Result<_>>()?;
    let mut input = request.inbound.input.take();
    if request.inbound.origin.guest {
        text = untrusted::wrap(&text);
        input = input.as_deref().map(untrusted::wrap);
    }
    let given = std::mem::take(&mut request.inbound.text);
    Ok(User { expansion: (text != given).then_some(text), text: given, input, attachments })
}

fn earlier(Said { role, text }: Said, is_guest: bool) -> Vec<Event> {
    match role {
        _ if text.trim().is_empty() => Vec::new(),
        Speaker::User => {
            let expansion = is_guest.then(|| untrusted::wrap(&text));
            vec![Event::User(User { text, expansion, ..User::default() })]
        }
        Speaker::Assistant => vec![
            Event::Text(Block { text, ..Block::default() }),
            Event::Usage(Usage { cost: Some(0.0), ..Usage::default() }),
        ],
    }
}

fn watched(request: &Request) -> Option<Watched> {
    let name = request.options.if_changed.clone()?;
    let input = request.inbound.input.as_deref().unwrap_or_default();
    Some(Watched { name, hash: blobs::hash(input.as_bytes()) })
}

/// Whether the input is empty, or the same as at the last success, which `tc-session` noted.
fn is_stale(watched: &Watched, request: &Request) -> Result<bool> {
    let path = paths::state_dir()?.join("seen").join(paths::file_name(&watched.name)?);
    let input = request.inbound.input.as_deref().unwrap_or_default();
    let seen = state::read(&path)?.unwrap_or_default();
    Ok(input.trim().is_empty() || seen.trim_ascii() == watched.hash.as_bytes())
}

fn distrust(request: &Request) -> Option<String> {
    let why = match request.settings.trust {
        Trust::Untrusted => "are not trusted",
        Trust::Lapsed => "have changed since they were trusted",
        Trust::Trusted | Trust::Unneeded => return None,
    };
    let dir = request.settings.workspace.join(paths::WORKSPACE_DIR);
    Some(format!(
        "the config, tools, hooks and plugins in {} {why}, and are ignored; read them, then run `tinyclaw trust`",
        dir.display()
    ))
}
