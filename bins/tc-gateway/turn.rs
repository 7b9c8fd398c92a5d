//! One turn: it waits in the pool, runs on a driver, and is announced to the clients.

use std::{pin::pin, sync::Arc, time::Duration};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tc_config::driver::{self, Driver, Stopper};
use tc_events::{
    Class, Done, Event, Failure, Inbound, Level, Line, Outcome, Result, Stop, Via, answer::Answer,
};
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};

use crate::{
    approvals::{self, Parked},
    gateway::{Gateway, Phase, blocking},
    hub::Audience,
    pool::{Asker, Ticket, Worker},
    sessions,
};

/// A turn that the pool has taken. It goes on if this is dropped.
pub struct Run {
    pub ticket: Arc<Ticket>,
    events: mpsc::UnboundedReceiver<Event>,
    ended: oneshot::Receiver<Ended>,
}

/// All that a turn came to.
#[derive(Default)]
pub struct Ended {
    pub session: String,
    pub done: Done,
    pub reply: Option<String>,
    pub failure: Option<Failure>,
    pub parked: Option<Parked>,
    pub spent: Spent,
    /// The model of its last response, why that ended, and its text.
    pub model: String,
    pub stop: Stop,
    pub last_text: String,
    /// A tool ran, so asking again could do something twice.
    pub has_acted: bool,
}

/// The sum of a turn's responses.
#[derive(Default, serde::Serialize)]
pub struct Spent {
    /// The tokens of the prompts, cached or not.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// In USD, if any price is known.
    pub cost: Option<f64>,
}

impl Gateway {
    /// Queues a turn behind those of its session.
    pub fn start(self: &Arc<Self>, inbound: Inbound) -> Result<Run> {
        self.start_for(Asker::default(), inbound)
    }

    /// As [`Self::start`], for a WebSocket client.
    pub fn start_for(self: &Arc<Self>, asker: Asker, inbound: Inbound) -> Result<Run> {
        if self.phase() != Phase::Serving {
            return Err(Failure::new(Class::Busy, "the gateway is shutting down"));
        }
        let is_a_guests = |name: &&str| sessions::starter(name).is_some_and(|it| it.guest);
        if inbound.origin.via == Via::Gateway
            && inbound.approval.is_none()
            && let Some(name) = inbound.session.as_deref().filter(is_a_guests)
        {
            let message =
                format!("session {name} is a guest's, who could ask for what is said in it");
            return Err(Failure::usage(message));
        }
        let run_id = asker.run_id.clone().unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
        let session = inbound.session.clone();
        let ticket = Arc::new(Ticket { run_id, asker, session, ..Ticket::default() });
        self.pool.admit(&ticket, self.settings().gateway.max_turns)?;
        let ((caller, events), (end, ended)) = (mpsc::unbounded_channel(), oneshot::channel());
        let witness = Witness {
            gateway: self.clone(),
            ticket: ticket.clone(),
            caller,
            answer: Answer::default(),
            ended: Ended {
                session: ticket.session.clone().unwrap_or_default(),
                ..Ended::default()
            },
        };
        tokio::spawn(async { end.send(witness.attend(inbound).await.conclude()) });
        Ok(Run { ticket, events, ended })
    }
}

impl Run {
    /// The turn's next event. The last is `done`.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    pub async fn finish(self) -> Ended {
        drop(self.events);
        self.ended.await.unwrap_or_default()
    }
}

impl Ended {
    /// What a client is told of it.
    pub fn report(&self) -> Value {
        let mut report = json!({
            "reply": self.reply.as_deref().unwrap_or_default(),
            "sessionKey": self.session,
            "status": self.done.status,
            "usage": self.spent,
        });
        if let Some(failure) = &self.failure {
            report["error"] = json!(failure.message);
        }
        if let Some(parked) = &self.parked {
            report["approval"] = json!(parked);
        }
        report
    }
}

/// Follows a turn, for its caller and for the clients.
struct Witness {
    gateway: Arc<Gateway>,
    ticket: Arc<Ticket>,
    caller: mpsc::UnboundedSender<Event>,
    answer: Answer,
    ended: Ended,
}

impl Witness {
    async fn attend(self, inbound: Inbound) -> Self {
        let (gateway, ticket) = (self.gateway.clone(), self.ticket.clone());
        tokio::select! {
            biased;
            () = ticket.stop.notified() => return self.never_ran(),
            () = ticket.go.notified() => {}
        }
        let worker = gateway.pool.borrow(|| {
            let mut command = gateway.adopt(driver::command());
            command.args(&gateway.options);
            Driver::new(command)
        });
        let stopper = worker.driver.stopper();
        let mut running = pin!(blocking(|| self.run(worker, inbound)));
        let (witness, worker) = tokio::select! {
            ran = &mut running => ran,
            () = stop_when_asked(&ticket, stopper) => running.await,
        };
        gateway.pool.give_back(worker);
        witness
    }

    fn run(mut self, mut worker: Worker, inbound: Inbound) -> (Self, Worker) {
        worker.driver.turn(inbound, |line| self.see(line));
        if self.ended.done.status == Outcome::Parked {
            self.ended.parked = approvals::parked(&self.ended.session);
        }
        (self, worker)
    }

    fn never_ran(mut self) -> Self {
        let failure =
            Failure { message: "stopped".into(), ..Failure::signal(Signal::SIGINT as i32) };
        let done = Done::new(failure.code());
        [Event::Error(failure), Event::Done(done)].into_iter().for_each(|event| self.fold(event));
        self
    }

    fn see(&mut self, Line { raw, event, stamp }: Line<'_>) {
        if let Event::Session(session) = &event {
            self.ended.session.clone_from(&session.id);
        }
        if stamp.seq.is_some() {
            self.gateway.hub.relay(&self.ended.session, raw);
        }
        match &event {
            Event::Session(_) if stamp.seq.is_some() => self.tell_all("session.start", json!({})),
            Event::Compaction(_) => self.tell_all("session.compact", json!({})),
            Event::TextDelta(delta) => self.tell("chat.stream", json!({"delta": delta.text})),
            Event::StreamReset(_) => self.tell("chat.stream", json!({"delta": "", "reset": true})),
            Event::ToolCall(call) => self.tell_all(
                "tool.start",
                json!({"toolCallId": call.id, "toolName": call.name, "args": call.args}),
            ),
            Event::ToolResult(result) => self.tell_all(
                "tool.end",
                json!({"toolCallId": result.id, "toolName": result.name, "ok": result.ok}),
            ),
            Event::Approval(answer) => {
                let id = approvals::id(&self.ended.session, &answer.id);
                self.tell_all("approval.resolve", json!({"id": id, "granted": answer.granted}));
            }
            Event::Log(log) if log.level >= Level::Warn => {
                self.gateway
                    .log(log.level, format_args!("{}: {}", self.ended.session, log.message));
            }
            _ => {}
        }
        self.fold(event);
    }

    fn fold(&mut self, event: Event) {
        let ended = &mut self.ended;
        self.answer.see(&event);
        match &event {
            Event::Access(_) => ended.last_text.clear(),
            Event::Text(block) => ended.last_text.push_str(&block.text),
            Event::Usage(usage) => {
                let spent = &mut ended.spent;
                spent.input = spent.input.saturating_add(usage.prompt());
                spent.cached = spent.cached.saturating_add(usage.cache_read);
                spent.output = spent.output.saturating_add(usage.output);
                spent.cost = spent.cost.into_iter().chain(usage.cost).reduce(|a, b| a + b);
                if usage.purpose.is_none() {
                    (ended.model, ended.stop) = (usage.model.clone(), usage.stop);
                }
            }
            Event::Verdict(_) => ended.has_acted = true,
            Event::Error(failure) if failure.exit.is_some() => {
                ended.failure.get_or_insert_with(|| failure.clone());
            }
            Event::Done(done) => {
                (ended.reply, ended.done) = (self.answer.text(done).map(Into::into), done.clone());
            }
            _ => {}
        }
        // The caller may want only the end, or nothing.
        let _ = self.caller.send(event);
    }

    /// Frees the turn's place before anybody hears that it has ended.
    fn conclude(self) -> Ended {
        self.gateway.pool.release(&self.ticket);
        let Ended { reply, failure, parked, .. } = &self.ended;
        if let Some(text) = reply {
            self.tell_all("chat.message", json!({"text": text}));
        }
        if let Some(parked) = parked {
            self.tell_all("approval.request", json!(parked));
        }
        let event = if failure.is_some() { "chat.error" } else { "chat.complete" };
        self.tell_all(event, self.ended.report());
        self.ended
    }

    /// Tells the client that asked, and those that follow the session.
    fn tell(&self, event: &'static str, payload: Value) {
        let Asker { client, is_streamed, .. } = self.ticket.asker;
        let audience = Audience::Turn(client.filter(|_| is_streamed), self.ended.session.clone());
        self.gateway.hub.publish(audience, event, self.label(payload));
    }

    fn tell_all(&self, event: &'static str, payload: Value) {
        self.gateway.hub.broadcast(event, self.label(payload));
    }

    fn label(&self, mut payload: Value) -> Value {
        payload["sessionKey"] = json!(self.ended.session);
        payload["runId"] = json!(self.ticket.run_id);
        payload
    }
}

async fn stop_when_asked(ticket: &Ticket, stopper: Stopper) {
    ticket.stop.notified().await;
    // The driver may not have been started yet.
    while !stopper.stop() {
        sleep(Duration::from_millis(5)).await;
    }
}
