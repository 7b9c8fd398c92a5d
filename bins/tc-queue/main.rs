//! `tc-queue`: spreads a batch's records over many hosts, through NATS JetStream.

mod budget;
mod connect;
mod job;
mod offer;
mod outcome;
mod parcel;
mod pause;
mod slot;
mod store;
mod submit;
mod turn;
mod worker;

use std::{future, thread};

use clap::{Parser, Subcommand};
use tc_config::program;
use tc_events::{Class, Event, Failure, OrFail, Output, Result};
use tokio::runtime::{Builder, Handle};

use connect::Server;
use store::{Store, Subjects};

/// Run batches on many hosts, through NATS JetStream
#[derive(Parser)]
#[command(name = "tc-queue", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    server: Server,
}

#[derive(Subcommand)]
enum Command {
    /// Run records from the queue, until a signal
    Worker(Box<worker::Cli>),
    /// List the jobs on the server; this is the default
    List,
    /// Remove jobs from the server, with their results and the records that wait
    Rm {
        #[arg(value_name = "JOB", required = true)]
        jobs: Vec<String>,
    },
    /// What `tinyclaw batch --queue` runs.
    #[command(hide = true)]
    Submit(Box<submit::Cli>),
}

fn main() -> ! {
    program::main(|| {
        let Cli { command, server } = Cli::parse();
        match command {
            Some(Command::Worker(cli)) => worker::run(&server, *cli),
            Some(Command::Submit(cli)) => {
                submit::run(&server, &cli).or_else(|failure| Ok(report(failure)))
            }
            Some(Command::Rm { jobs }) => runtime()?.block_on(remove(&server, &jobs)),
            Some(Command::List) | None => runtime()?.block_on(list(&server)),
        }
    })
}

/// The runtime has a thread of its own, so that the others are free to block on pipes.
fn runtime() -> Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build();
    let runtime = runtime.or_fail(Class::Stage, "cannot start")?;
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(future::pending::<()>()));
    Ok(handle)
}

/// Hands a failure to `tc-batch`, which prints it.
fn report(failure: Failure) -> u8 {
    let code = failure.code();
    _ = submit::print(&Event::Error(failure).to_line());
    code
}

async fn list(server: &Server) -> Result<u8> {
    let (store, mut out) = (Store::open(server).await?, Output::default());
    for (job, waiting) in store.jobs().await? {
        out.copy(format!("{}\t{waiting} waiting", tc_events::text::printable(&job)));
    }
    out.flush().map(|()| 0)
}

async fn remove(server: &Server, jobs: &[String]) -> Result<u8> {
    let store = Store::open(server).await?;
    for job in jobs {
        if !store.remove(&Subjects::of(job)?).await? {
            return Err(Failure::new(Class::Usage, format!("{} has no job {job}", store.address)));
        }
    }
    Ok(0)
}
