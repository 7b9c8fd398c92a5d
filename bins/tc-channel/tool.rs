//! `tc-channel tool`: the stage that runs the message tools.

use std::{path::Path, time::Duration};

use tc_config::{Settings, access::Access};
use tc_events::{Act, Address, Class, Failure, OrFail, Outbound, Result};
use tc_extend::calls::Call;

use crate::send::{self, Fate};

pub const NAMES: [&str; 4] = ["message_send", "message_upload", "message_react", "message_typing"];

const PATIENCE: Duration = Duration::from_secs(10);

/// Only `message_send`, which needs leave, reaches beyond the chat that the turn came from.
pub fn answer(call: Call<'_>) -> Result<String> {
    let origin = &call.turn.origin;
    let arg = |name: &str| call.args.choice(name).ok().flatten().map(String::from);
    let needed = |name: &str, value: Option<String>| {
        value.ok_or_else(|| Failure::new(Class::Usage, format!("`{name}` is missing")))
    };
    let may_choose = call.name == "message_send";
    if !may_choose && origin.peer.is_none() {
        return Err(Failure::new(Class::Usage, "this turn did not come from a chat"));
    }
    let given = |name| arg(name).filter(|_| may_choose);
    let channel = needed("channel", given("channel").or_else(|| origin.channel.clone()))?;
    let own_peer = origin.peer.clone().filter(|_| origin.channel.as_ref() == Some(&channel));
    let peer = needed("to", given("to").or(own_peer.clone()))?;
    let settings = Settings::load(&call.turn.workspace)?;
    let (text, act) = match call.name {
        "message_send" => (needed("text", arg("text"))?, Act::Say),
        "message_react" => (needed("emoji", arg("emoji"))?, Act::React),
        "message_upload" => {
            let path = needed("path", arg("path"))?;
            // As policy found it.
            let found = Access::new(&settings)?.locate(Path::new(&path));
            send::upload(&found.or_fail(Class::Input, &path)?.0)?
        }
        _ => (String::new(), Act::Typing),
    };
    let outbox = crate::outbox(&channel, settings)?;
    let mut to = Address { peer, thread: given("thread"), ..Address::default() };
    if own_peer.as_ref() == Some(&to.peer) && to.thread.is_none() {
        let sql = "SELECT job -> 'to' FROM lanes WHERE job IS NOT NULL AND job ->> '$.inbound.session' = ?";
        to = match outbox.store.value::<String>(sql, [call.session])? {
            Some(answered) => outbox.store.parse(&answered)?,
            None => Address { thread: origin.thread.clone(), group: origin.group, ..to },
        };
    }
    let outbound =
        Outbound { text, to: Some(to), id: None, act, session: Some(call.session.into()) };
    Ok(match send::deliver(&outbox, &outbound, PATIENCE)? {
        Fate::Delivered => "Delivered.".into(),
        Fate::Waiting => "It waits in the outbox, and will be delivered.".into(),
    })
}
