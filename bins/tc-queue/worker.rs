//! `tinyclaw worker`: takes records from the queue, each of its slots one at a time.

use std::{
    env,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use async_nats::jetstream::consumer::PullConsumer;
use clap::Args;
use signal_hook::iterator::Signals;
use tc_config::{
    Settings,
    driver::{self, Driver, Stopper},
    options::{Place, Sources},
    program,
    rule::Rule,
    secrets::Secrets,
};
use tc_events::{Class, Failure, OrFail, Result, text};
use tempfile::TempDir;
use tokio::runtime::Handle;

use crate::{
    connect::{CREDENTIAL_VARS, Server},
    offer::Offer,
    pause::Pauses,
    slot,
    store::Store,
};

/// How long a signal waits for the slots to hand their records back.
const PARTING: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Cli {
    /// How many records run at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    #[command(flatten)]
    place: Place,
    /// How long a silent worker keeps its records; the last worker to start sets it for all
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(3..))]
    claim: u32,
    #[command(flatten)]
    offer: Offer,
    #[command(flatten)]
    sources: Sources,
}

/// What a worker's slots share.
pub struct Worker {
    pub runtime: Handle,
    pub store: Store,
    pub consumer: PullConsumer,
    pub pauses: Pauses,
    pub offer: Offer,
    pub settings: Settings,
    pub secrets: Secrets,
    /// A folder for the files that come with jobs.
    pub scratch: PathBuf,
    pub is_stopping: AtomicBool,
    /// Each slot holds it to read while it has a record.
    pub busy: RwLock<()>,
}

pub fn run(server: &Server, cli: Cli) -> Result<u8> {
    cli.sources.export();
    let workspace = cli.place.workspace()?;
    let settings = Settings::load(&workspace)?;
    let secrets = Secrets::gather(&settings);
    Rule::parse_all(&cli.offer.allow).and(Rule::parse_all(&cli.offer.deny))?;
    let runtime = crate::runtime()?;
    let store = runtime.block_on(Store::open(server))?;
    let pauses = runtime.block_on(Pauses::follow(&store))?;
    let consumer = runtime.block_on(store.consumer(Duration::from_secs(cli.claim.into())))?;
    let mut signals =
        Signals::new(program::ending_signals()).or_fail(Class::Stage, "cannot catch signals")?;
    text::complain(format_args!("taking records from {}, {} at a time", store.address, cli.jobs));
    let folder =
        TempDir::with_prefix("tinyclaw-worker-").or_fail(Class::Storage, "cannot make a folder")?;
    let scratch = folder.path().into();
    let (is_stopping, busy) = Default::default();
    let worker = Arc::new(Worker {
        runtime,
        store,
        consumer,
        pauses,
        offer: cli.offer,
        settings,
        secrets,
        scratch,
        is_stopping,
        busy,
    });
    let start = |_| {
        let driver = new_driver(&workspace);
        let (stopper, worker) = (driver.stopper(), worker.clone());
        thread::spawn(move || slot::run(&worker, driver));
        stopper
    };
    let stoppers: Vec<Stopper> = (0..cli.jobs).map(start).collect();
    let signal = signals.forever().next().unwrap_or_default();
    worker.is_stopping.store(true, Ordering::SeqCst);
    let deadline = Instant::now() + PARTING;
    while worker.busy.try_write().is_err() && Instant::now() < deadline {
        stoppers.iter().for_each(|stopper| _ = stopper.stop());
        thread::sleep(Duration::from_millis(50));
    }
    Ok(Failure::signal(signal).code())
}

fn new_driver(workspace: &Path) -> Driver {
    let mut command = driver::command();
    command.args(["--bare", "--no-session", "-C"]).arg(workspace);
    for name in CREDENTIAL_VARS.into_iter().filter(|name| env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    // A killed worker's turn must not go on beside the one that takes its record over.
    // SAFETY: it is one system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            program::die_with_parent();
            Ok(())
        })
    };
    Driver::new(command)
}
