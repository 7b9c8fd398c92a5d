//! The `cli` channel: a line of stdin is a message, and replies go to stdout.

use std::{
    io::{self, BufRead},
    sync::Arc,
};

use tc_chats::Message;
use tc_config::input;
use tc_events::{Address, Class, OrFail, Output, text};

use super::{Fault, Outcome, Place, Platform};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

const PERSON: &str = "local";

pub struct Terminal(pub Arc<Link>);

impl Platform for Terminal {
    fn format(&self) -> Format {
        Format { dialect: Dialect::Plain, limit: 1 << 20, unit: Unit::Bytes }
    }

    fn listen(&self) -> Outcome<()> {
        self.0.connected()?;
        for line in io::stdin().lock().split(b'\n') {
            let line = input::decode(line.or_fail(Class::Config, "cannot read stdin")?);
            if !line.trim().is_empty() {
                self.0.receive(&Message {
                    id: format!("{:032x}", fastrand::u128(..)),
                    text: line.trim().into(),
                    chat: Address { peer: PERSON.into(), ..Address::default() },
                    sender: PERSON.into(),
                    ..Message::default()
                })?;
            }
        }
        Err(Fault::new(Class::Closed, "the input has ended"))
    }

    fn send(&self, _: &Address, piece: &Piece, _: Place<'_>) -> Outcome<String> {
        let mut out = Output::default();
        out.copy(text::printable(&piece.text).as_bytes());
        Ok(out.flush().map(|()| String::new())?)
    }
}
