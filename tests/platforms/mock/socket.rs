//! A mock's end of a WebSocket.

use std::{collections::VecDeque, io, net::TcpStream, sync::Mutex, time::Duration};

use serde_json::Value;
use tungstenite::{Error, Message, handshake::server::Request, protocol::CloseFrame};

use super::{Rules, State};

pub enum Order {
    Send(Value),
    Close(u16),
    /// Hangs up without a word.
    Drop,
    /// Stays open and answers nothing, as a connection that died does.
    Mute,
}

#[derive(Default)]
pub struct Wire {
    /// With its query.
    pub path: String,
    pub is_greeted: bool,
    /// How many of the events it has told, once it may tell any.
    pub told: Option<usize>,
    pub orders: VecDeque<Order>,
}

impl Wire {
    pub fn send(&mut self, frame: Value) {
        self.orders.push_back(Order::Send(frame));
    }
}

pub fn serve(stream: TcpStream, state: &Mutex<State>, rules: Rules) {
    let mut wire = Wire::default();
    #[allow(clippy::result_large_err, reason = "the library chooses the type")]
    let note_path = |request: &Request, response| {
        wire.path = request.uri().to_string();
        Ok(response)
    };
    let Ok(mut socket) = tungstenite::accept_hdr(&stream, note_path) else { return };
    stream.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    state.lock().unwrap().sockets += 1;
    let number = state.lock().unwrap().sockets;
    loop {
        let frame = match socket.read() {
            Ok(Message::Text(text)) => serde_json::from_str(&text).unwrap(),
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => Value::Null,
            Ok(_) => Value::Null,
            Err(_) => return,
        };
        let mut state = state.lock().unwrap();
        state.frames.extend((!frame.is_null()).then(|| frame.clone()));
        if state.sockets != number {
            continue;
        }
        // An order goes before the events that were pushed after it. While one waits behind a
        // frame, the rules hold the events back.
        match state.orders.pop_front_if(|_| wire.told.is_some() && frame.is_null()) {
            Some(order) => wire.orders.push_back(order),
            None => (rules.socket)(&mut state, &mut wire, &frame),
        }
        drop(state);
        for order in wire.orders.drain(..) {
            match order {
                Order::Send(frame) => drop(socket.send(Message::text(frame.to_string()))),
                Order::Close(code) => {
                    drop(socket.close(Some(CloseFrame { code: code.into(), reason: "".into() })));
                    return ignore(&stream);
                }
                Order::Drop => return,
                Order::Mute => return ignore(&stream),
            }
        }
    }
}

fn ignore(mut stream: &TcpStream) {
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let _ = io::copy(&mut stream, &mut io::sink());
}
