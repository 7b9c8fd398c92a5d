//! The Gateway of Discord and QQ. `READY` is event 1, and only a resume replays what was missed.

use serde_json::{Value, json};

use super::*;

/// `ready` is the data of `READY`, but for the session's id.
pub fn step(state: &mut State, wire: &mut Wire, frame: &Value, token: &str, ready: Value) {
    if !std::mem::replace(&mut wire.is_greeted, true) {
        wire.send(json!({"op": 10, "d": {"heartbeat_interval": 1500}}));
    }
    let (data, mut resumed) = (&frame["d"], false);
    match frame["op"].as_u64() {
        None => {}
        Some(1) => wire.send(json!({"op": 11})),
        Some(2 | 6) if data["token"] != token => wire.orders.push_back(Order::Close(4004)),
        Some(2) if wire.told.is_none() && data["intents"].is_u64() => {
            state.tickets += 1;
            let ready = with(ready, json!({"session_id": state.tickets.to_string()}));
            wire.send(json!({"op": 0, "t": "READY", "s": state.events.len() + 1, "d": ready}));
            wire.told = Some(state.events.len());
        }
        Some(6) if text(&data["session_id"]).parse() != Ok(state.tickets) => {
            wire.send(json!({"op": 9, "d": false}));
        }
        Some(6) if wire.told.is_none() => {
            (wire.told, resumed) = (Some(data["seq"].as_u64().unwrap() as usize - 1), true);
        }
        Some(_) => state.refused.push(frame.to_string()),
    }
    if resumed {
        state.events.push(json!({"t": "RESUMED", "d": {}}));
    }
    while state.orders.is_empty()
        && let Some(told) = wire.told.filter(|told| *told < state.events.len())
    {
        wire.send(with(state.events[told].clone(), json!({"op": 0, "s": told + 2})));
        wire.told = Some(told + 1);
    }
}

impl Mock {
    /// The data of each frame that the bot sent with this op.
    pub fn ops(&self, op: u64) -> Vec<Value> {
        self.state().frames.iter().filter(|it| it["op"] == op).map(|it| it["d"].clone()).collect()
    }

    #[track_caller]
    pub fn await_session(&self, count: usize) {
        wait_for("a session", || self.state().tickets >= count);
    }
}
