//! The life of the gateway: it starts its parts, serves until it is told to end, and drains.

use std::{
    collections::BTreeMap,
    io::{IsTerminal, stderr},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tc_config::models;
use tc_events::{Class, Level, OrFail, Result, text};
use tc_extend::hooks::Moment;
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime,
    signal::unix::{Signal, SignalKind, signal},
    time::{sleep, timeout},
};

use crate::{
    chats::Chats,
    config::{self, Config, Loaded},
    extensions::Services,
    gateway::{Gateway, Phase, blocking},
    heap,
    http::{self, Rate},
    scheduler, sessions,
    ws::Presence,
};

/// A running turn has a thread, which only waits on a pipe; `gateway.maxTurns` is the bound.
const MOST_THREADS: usize = 1 << 16;
/// Each connection and each driver's pipes count, and the usual limit is 1,024.
const WANTED_DESCRIPTORS: u64 = 1 << 16;
const BACKLOG: u32 = 4096;
/// The time that clients get to take their last answers.
const FAREWELL: Duration = Duration::from_secs(5);

/// The gateway with the parts that only requests need.
pub struct Server {
    pub gateway: Arc<Gateway>,
    pub chats: Chats,
    pub services: Services,
    pub presence: Presence,
    pub rate: Rate,
    pub replies: crate::ws::Replies,
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

/// `options` are those of every turn.
pub fn run(options: Vec<String>) -> Result<u8> {
    heap::share();
    let loaded = Loaded::read()?;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, WANTED_DESCRIPTORS.clamp(soft, hard), hard);
    }
    let mut builder = runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .max_blocking_threads(MOST_THREADS)
        .thread_keep_alive(Duration::from_secs(1));
    let runtime = builder.build().or_fail(Class::Unknown, "cannot start")?;
    let served = runtime.block_on(serve(loaded, options));
    runtime.shutdown_timeout(FAREWELL);
    served.map(|()| 0)
}

async fn serve(loaded: Loaded, options: Vec<String>) -> Result<()> {
    let catch = |kind| signal(kind).or_fail(Class::Unknown, "cannot catch signals");
    let mut hangup = catch(SignalKind::hangup())?;
    let mut signals = Signals {
        terminate: catch(SignalKind::terminate())?,
        interrupt: catch(SignalKind::interrupt())?,
    };
    let wanted = SocketAddr::new(loaded.settings.gateway.bind, loaded.settings.gateway.port);
    let (listener, address) = listen(wanted).or_fail(
        Class::Config,
        format_args!("cannot listen on {wanted} (see --port and --bind)"),
    )?;
    let gateway = Gateway::new(Config::new(loaded)?, options);
    greet(&gateway, address);
    gateway.hook(Moment::Boot, json!({"host": address.ip(), "port": address.port()})).await;

    let server = Arc::new(Server {
        chats: Chats::start(&gateway),
        gateway: gateway.clone(),
        services: Services::default(),
        presence: Presence::default(),
        rate: Rate::default(),
        replies: Default::default(),
    });
    let connections = tokio::spawn(http::accept(listener, server.clone()));
    let scheduler = tokio::spawn(scheduler::run(gateway.clone()));
    tokio::spawn(config::follow(gateway.clone()));
    tokio::spawn(tidy(gateway.clone()));
    let reload_on_hangup = async {
        while hangup.recv().await.is_some() {
            config::reload(&gateway).await;
        }
    };
    let reason = tokio::select! {
        name = signals.next() => name,
        () = gateway.reached(Phase::Draining) => "system.shutdown",
        _ = async { tokio::join!(server.services.follow(&gateway), reload_on_hangup) } => "error",
    };

    gateway.enter(Phase::Draining);
    gateway.log(Level::Info, format_args!("shutting down: {reason}"));
    gateway.hub.broadcast("system.shutdown", json!({"reason": reason}));
    let work = async { _ = tokio::join!(gateway.pool.emptied(), server.chats.drain(), scheduler) };
    drain(&gateway, work, &mut signals).await;
    gateway.enter(Phase::Closing);
    let _ = timeout(FAREWELL, connections).await;
    gateway.hook(Moment::Shutdown, json!({"reason": reason})).await;
    server.services.stop_all_but(&BTreeMap::new()).await;
    gateway.pool.retire(Duration::ZERO).await;
    gateway.config.scratch.remove()
}

fn listen(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}

/// The token is shown only to a person: under a service manager, stderr is a log.
fn greet(gateway: &Gateway, address: SocketAddr) {
    gateway.log(Level::Info, format_args!("listening on {address}"));
    if stderr().is_terminal() {
        let token: String =
            url::form_urlencoded::byte_serialize(gateway.config.token().as_bytes()).collect();
        text::complain(format_args!("listening on http://{address}/#token={token}"));
    } else {
        text::complain(format_args!(
            "listening on http://{address} (`tc-gateway token` prints the token)"
        ));
    }
    if !address.ip().is_loopback() {
        gateway.log(
            Level::Warn,
            format_args!("HTTP is not encrypted: put a TLS proxy or a VPN in front"),
        );
    }
    if let Err(failure) = models::choose(&gateway.settings(), None) {
        gateway.log(Level::Warn, format_args!("turns will fail: {failure}"));
    }
}

/// Lets `work` end by itself, until the time is up or a second signal comes.
async fn drain(gateway: &Gateway, work: impl Future<Output = ()>, signals: &mut Signals) {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        () = &mut work => return,
        () = sleep(Duration::from_secs(gateway.settings().gateway.drain_sec)) => {}
        _ = signals.next() => {}
    }
    gateway.enter(Phase::Stopping);
    gateway.pool.stop(|_| true);
    work.await;
}

/// Retires idle drivers, and sends the heartbeat.
async fn tidy(gateway: Arc<Gateway>) {
    let mut last_beat = Instant::now();
    loop {
        sleep(Duration::from_secs(1)).await;
        let settings = gateway.settings();
        gateway.pool.retire(Duration::from_secs(settings.gateway.idle_sec)).await;
        let clients = gateway.hub.clients().len();
        if clients > 0 && last_beat.elapsed().as_secs() >= settings.gateway.heartbeat_sec {
            last_beat = Instant::now();
            let (uptime, sessions) =
                (gateway.started.elapsed().as_secs(), blocking(sessions::count).await);
            let beat = json!({"uptime": uptime, "clients": clients, "sessions": sessions});
            gateway.hub.broadcast("health.heartbeat", beat);
        }
    }
}

impl Signals {
    async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
