//! One channel's pipeline, with the gateway's pool in the place of `tinyclaw run --events`.
//!
//! A line between its programs only says that there is news: the news itself is on disk, so a
//! program that is started again misses nothing.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::http::StatusCode;
use serde_json::{Value, json};
use tc_events::{Event, Inbound, Outcome};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{Notify, RwLock, mpsc, oneshot},
    time::{sleep, timeout},
};

use crate::{
    gateway::{Gateway, Phase, lock},
    supervise::Supervised,
};

/// The most turns of one channel at once.
const MOST_TURNS: usize = 16;
/// The most webhooks that wait for their answer.
const MOST_WEBHOOKS: usize = 64;
/// The time that a webhook, or the last replies, may take.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Channel {
    wires: Arc<Wires>,
    /// The listener, the inbox and the deliverer.
    programs: [Supervised; 3],
}

struct Wires {
    gateway: Arc<Gateway>,
    name: String,
    listener: Port,
    inbox: Port,
    deliverer: Port,
    /// Who waits for each of the listener's next responses.
    webhooks: Mutex<VecDeque<oneshot::Sender<Value>>>,
    is_connected: AtomicBool,
    is_closing: AtomicBool,
    /// Each turn holds it to read.
    turns: RwLock<()>,
    /// Rings when a `sync` has passed the deliverer.
    flushed: Notify,
}

/// The way to a program's stdin, while it has one.
#[derive(Default)]
struct Port(Mutex<Option<mpsc::UnboundedSender<Value>>>);

impl Channel {
    pub fn open(gateway: &Arc<Gateway>, name: &str) -> Self {
        let wires = Arc::new(Wires {
            gateway: gateway.clone(),
            name: name.into(),
            listener: Port::default(),
            inbox: Port::default(),
            deliverer: Port::default(),
            webhooks: Mutex::default(),
            is_connected: false.into(),
            is_closing: false.into(),
            turns: RwLock::default(),
            flushed: Notify::new(),
        });
        let jobs = format!("--jobs={}", gateway.settings().gateway.max_turns.clamp(1, MOST_TURNS));
        let programs = [
            wires.supervise("tc-channel", "--webhooks", Wires::listen),
            wires.supervise("tc-inbox", &jobs, Wires::answer),
            wires.supervise("tc-channel", "deliver", Wires::deliver),
        ];
        Self { wires, programs }
    }

    pub fn is_connected(&self) -> bool {
        self.wires.is_connected.load(Relaxed)
    }

    /// The listener's response, if it gives one in time.
    pub async fn webhook(&self, request: &Value) -> Option<(StatusCode, String)> {
        let (sender, response) = oneshot::channel();
        {
            let mut waiting = lock(&self.wires.webhooks);
            (waiting.len() < MOST_WEBHOOKS && self.wires.listener.send(request.clone()))
                .then_some(())?;
            waiting.push_back(sender);
        }
        let response = timeout(PATIENCE, response).await.ok()?.ok()?;
        let status = StatusCode::from_u16(response["status"].as_u64()?.try_into().ok()?).ok()?;
        Some((status, response["body"].as_str()?.into()))
    }

    pub async fn close(&self) {
        let (wires, [listener, inbox, deliverer]) = (&self.wires, &self.programs);
        wires.is_closing.store(true, Relaxed);
        listener.stop().await;
        drop(wires.turns.write().await);
        if deliverer.is_up() && wires.inbox.send(json!({"type": "sync"})) {
            let _ = timeout(PATIENCE, wires.flushed.notified()).await;
        }
        tokio::join!(inbox.stop(), deliverer.stop());
    }
}

impl Wires {
    fn supervise<Talk: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        program: &'static str,
        word: &str,
        talk: fn(Arc<Self>, ChildStdin, ChildStdout) -> Talk,
    ) -> Supervised {
        let (gateway, wires, args) =
            (self.gateway.clone(), self.clone(), [word.to_owned(), self.name.clone()]);
        let label = format!("{program} {}", args.join(" "));
        let command = move || {
            let mut command = gateway.command(program);
            command.args(&args);
            command
        };
        Supervised::start(&self.gateway, label, command, move |stdin, stdout| {
            talk(wires.clone(), stdin, stdout)
        })
    }

    async fn listen(self: Arc<Self>, stdin: ChildStdin, stdout: ChildStdout) {
        let hear = |line: Value| match line["type"].as_str() {
            Some("status") => {
                self.set_connected(line["text"] == "connected");
                // The last listener may have died between storing a message and telling of it.
                self.inbox.send(line);
            }
            Some("webhook_response") => {
                _ = lock(&self.webhooks).pop_front().map(|it| it.send(line))
            }
            _ => _ = self.inbox.send(line),
        };
        self.listener.talk(stdin, stdout, hear).await;
        lock(&self.webhooks).clear();
        self.set_connected(false);
    }

    async fn answer(self: Arc<Self>, stdin: ChildStdin, stdout: ChildStdout) {
        let hear = |line: Value| match line["type"].as_str() {
            Some("inbound") => {
                // Its events go to this life of the inbox. The next one reads the transcript.
                let turn = serde_json::from_value(line).ok().zip(lock(&self.inbox.0).clone());
                turn.map(|(inbound, inbox)| tokio::spawn(self.clone().turn(inbound, inbox)));
            }
            Some("stop") => {
                _ = line["session"].as_str().map(|it| self.gateway.pool.stop_session(it))
            }
            Some("sync") if !self.deliverer.send(line.clone()) => self.flushed.notify_one(),
            Some("outbound") => _ = self.deliverer.send(line),
            _ => {}
        };
        self.inbox.talk(stdin, stdout, hear).await;
    }

    async fn deliver(self: Arc<Self>, stdin: ChildStdin, stdout: ChildStdout) {
        self.deliverer.talk(stdin, stdout, |_| self.flushed.notify_one()).await;
    }

    async fn turn(self: Arc<Self>, inbound: Inbound, inbox: mpsc::UnboundedSender<Value>) {
        let _running = self.turns.read().await;
        let session = inbound.session.clone().unwrap_or_default();
        let mut run = loop {
            if self.is_closing.load(Relaxed) || inbox.is_closed() {
                return;
            }
            match self.gateway.start(inbound.clone()) {
                Ok(run) => break run,
                Err(_) => sleep(Duration::from_millis(250)).await,
            }
        };
        let said = json!({"source": self.name, "body": inbound.text, "sessionKey": session});
        self.gateway.hub.broadcast("channel.message", said);
        while let Some(event) = run.next().await {
            match &event {
                // A turn that the shutdown cut short is owed still, and goes on at the next start.
                Event::Done(done)
                    if done.status == Outcome::Interrupted
                        && self.gateway.phase() != Phase::Serving => {}
                Event::Unknown | Event::ToolResult(_) | Event::System(_) | Event::Diff(_) => {}
                _ => {
                    let mut line = json!(event);
                    line["of"] = json!(session);
                    let _ = inbox.send(line);
                }
            }
        }
    }

    fn set_connected(&self, is_connected: bool) {
        if self.is_connected.swap(is_connected, Relaxed) != is_connected {
            let event = if is_connected { "channel.connect" } else { "channel.disconnect" };
            self.gateway.hub.broadcast(event, json!({"channelId": self.name, "name": self.name}));
        }
    }
}

impl Port {
    /// Says whether the program is there.
    fn send(&self, line: Value) -> bool {
        lock(&self.0).as_ref().is_some_and(|lines| lines.send(line).is_ok())
    }

    /// Writes what is sent, and gives `hear` each line that comes back, until the program ends.
    async fn talk(&self, mut stdin: ChildStdin, stdout: ChildStdout, mut hear: impl FnMut(Value)) {
        let (sender, mut sent) = mpsc::unbounded_channel::<Value>();
        *lock(&self.0) = Some(sender);
        let write = async {
            while let Some(line) = sent.recv().await {
                let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
            }
        };
        let read = async {
            let mut lines = BufReader::new(stdout).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                serde_json::from_str(&line).into_iter().for_each(&mut hear);
            }
        };
        tokio::select! {
            () = write => {}
            () = read => {}
        }
        *lock(&self.0) = None;
    }
}
