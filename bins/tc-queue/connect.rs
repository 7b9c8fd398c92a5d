//! Reaches the server, with the credentials and certificates that the environment names.

use std::{env, fs, time::Duration};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};
use clap::Args;
use tc_events::{Class, Failure, OrFail, Result};

/// The variables that let their holder onto the queue, which no turn is given.
pub const CREDENTIAL_VARS: [&str; 6] =
    ["NATS_CREDS", "NATS_NKEY", "NATS_USER", "NATS_PASSWORD", "NATS_TOKEN", "NATS_KEY"];

#[derive(Args)]
pub struct Server {
    /// The NATS server, as nats://HOST:PORT or tls://HOST:PORT; commas separate a cluster's nodes
    #[arg(long, value_name = "URL", global = true, env = "NATS_URL", hide_env_values = true)]
    queue: Option<String>,
}

impl Server {
    /// The connection, which comes back by itself when it is lost, and the address for messages.
    pub async fn connect(&self) -> Result<(Client, String)> {
        let missing = || Failure::new(Class::Usage, "name the server with --queue URL");
        let address = self.queue.clone().ok_or_else(missing)?;
        if address.contains('@') {
            let message = "--queue takes no credentials, since other users can see a command line; \
                           set NATS_USER and NATS_PASSWORD, NATS_TOKEN or NATS_CREDS";
            return Err(Failure::new(Class::Usage, message));
        }
        let nodes: Result<Vec<ServerAddr>, _> =
            address.split(',').map(|node| node.trim().parse()).collect();
        let nodes = nodes.or_fail(Class::Usage, format_args!("--queue {address}"))?;
        // Else a node that the cluster tells of could be reached without it.
        let options = options()?.require_tls(nodes.iter().any(ServerAddr::tls_required));
        match options.connect(nodes).await {
            Ok(client) => Ok((client, address)),
            Err(error) => {
                let (class, remedy) = match error.kind() {
                    ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                        (
                            Class::Auth,
                            "; check NATS_CREDS, NATS_NKEY, NATS_TOKEN, or NATS_USER and NATS_PASSWORD",
                        )
                    }
                    _ if error.kind() == ConnectErrorKind::Tls
                        || error.to_string().contains("ertificate") =>
                    {
                        (Class::Auth, "; check NATS_CA, NATS_CERT and NATS_KEY")
                    }
                    _ => (Class::Timeout, ""),
                };
                Err(Failure::new(
                    class,
                    format!("cannot connect to the queue at {address}: {error}{remedy}"),
                ))
            }
        }
    }
}

fn options() -> Result<ConnectOptions> {
    // A host that loses power closes no connection, and is noticed only by pings.
    let mut options = ConnectOptions::new().name("tinyclaw").ping_interval(Duration::from_secs(5));
    if let Some(text) = file("NATS_CREDS")? {
        options = options.credentials(&text).or_fail(Class::Config, "NATS_CREDS")?;
    }
    if let Some(seed) = file("NATS_NKEY")? {
        options = options.nkey(seed.trim().into());
    }
    if let Some(token) = var("NATS_TOKEN") {
        options = options.token(token);
    }
    if let Some(user) = var("NATS_USER") {
        options = options.user_and_password(user, var("NATS_PASSWORD").unwrap_or_default());
    }
    if let Some(authority) = var("NATS_CA") {
        options = options.add_root_certificates(authority.into());
    }
    if let Some(certificate) = var("NATS_CERT") {
        let key = var("NATS_KEY").unwrap_or_else(|| certificate.clone());
        options = options.add_client_certificate(certificate.into(), key.into());
    }
    Ok(options)
}

fn var(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn file(name: &str) -> Result<Option<String>> {
    let read = |path| fs::read(&path).or_fail(Class::Config, format_args!("{name}={path}"));
    Ok(var(name).map(read).transpose()?.map(tc_config::input::decode))
}
