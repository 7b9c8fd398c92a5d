//! `tc-chat`: the REPL. It reads messages; the driver runs them and `tc-render` draws them.

mod args;
mod complete;
mod conversation;
mod editor;
mod renderer;
mod terminal;

use tc_config::{Settings, program};
use tc_events::Result;

use crate::{args::Args, conversation::Conversation, editor::Editor, terminal::Terminal};

fn main() -> ! {
    program::main(run)
}

fn run() -> Result<u8> {
    let args = Args::read()?;
    let terminal = Terminal::open()?;
    let settings = Settings::load(&args.options.workspace()?)?;
    let mut editor = Editor::new(&settings.workspace, !args.options.no_session)?;
    let mut conversation = Conversation::open(args, settings, terminal)?;
    conversation.greet()?;
    while let Some(message) = editor.read()? {
        if matches!(message.trim(), "/exit" | "/quit" | "/q") {
            break;
        }
        editor.remember(&message, conversation.reload_settings());
        conversation.say(message)?;
    }
    conversation.close().map(|()| 0)
}
