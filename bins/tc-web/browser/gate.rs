//! A SOCKS5 proxy on loopback, through which the page makes every connection. It is given names,
//! so the address that the guard judged is the one that is dialled.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use tc_config::{rule::Rule, settings::web::Web};
use tc_events::{Class, OrFail, Result};
use url::Url;

use super::tunnel;
use crate::{exchange, guard};

const VERSION: u8 = 5;
const CONNECT_TO_NAME: [u8; 4] = [VERSION, 1, 0, 3];
const NOT_ALLOWED: u8 = 2;

/// The failures that are kept for one result.
const MAX_FAILURES: usize = 5;

pub struct Gate {
    pub address: SocketAddr,
    keeper: Arc<Keeper>,
}

struct Keeper {
    web: Web,
    deny: Vec<Rule>,
    failures: Mutex<Vec<String>>,
}

impl Gate {
    pub fn open(web: &Web, deny: Vec<Rule>) -> Result<Self> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let bound = bound.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.or_fail(Class::Unknown, "cannot listen on loopback")?;
        let keeper = Arc::new(Keeper { web: web.clone(), deny, failures: Mutex::default() });
        let weak = Arc::downgrade(&keeper);
        thread::spawn(move || {
            for (client, keeper) in listener.incoming().map_while(|it| it.ok().zip(weak.upgrade()))
            {
                // With no thread to be had, the page sees a closed connection.
                let _ = thread::Builder::new().spawn(move || keeper.serve(client));
            }
        });
        Ok(Self { address, keeper })
    }

    /// Why connections failed since this was last asked.
    pub fn failures(&self) -> Vec<String> {
        std::mem::take(&mut self.keeper.failures.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Keeper {
    fn serve(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let (host, port) = handshake(&mut client)?;
        let dialled = self.dial(&host, port).inspect_err(|failure| {
            let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
            if failures.len() < MAX_FAILURES && !failures.contains(&failure.message) {
                failures.push(failure.message.clone());
            }
        });
        drop(self);
        let status = if dialled.is_ok() { 0 } else { NOT_ALLOWED };
        client.write_all(&[VERSION, status, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let Ok(server) = dialled else { return Ok(()) };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || relay(&server, &client))?;
            relay(&client, &server);
            server.shutdown(Shutdown::Both)
        })
    }

    fn dial(&self, host: &str, port: u16) -> Result<TcpStream> {
        let target =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        // The scheme is not told, and only chooses between the proxy variables.
        let scheme = if port == 80 { "http" } else { "https" };
        let url = Url::parse(&format!("{scheme}://{target}/")).or_fail(Class::Input, "a host")?;
        guard::check_rules(&url, &self.deny, &["browser", "web_fetch"])?;
        if let Some(proxy) = exchange::config(&url, &self.web)?.proxy() {
            guard::check_for_proxy(&url, &self.web)?;
            let opened = tunnel::open(proxy, &target, exchange::timeout(&self.web));
            return opened.or_fail(Class::Timeout, &target);
        }
        let addresses = guard::addresses(&url, &self.web)?;
        let patience = exchange::timeout(&self.web) / (addresses.len() as u32 + 1);
        let mut dialled = Err(io::ErrorKind::HostUnreachable.into());
        for address in &addresses {
            dialled = dialled.or_else(|_| TcpStream::connect_timeout(address, patience));
        }
        dialled.or_fail(Class::Timeout, target)
    }
}

/// The host and port that a client wants. Chromium sends even an address as a name.
fn handshake(client: &mut TcpStream) -> io::Result<(String, u16)> {
    fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; fixed::<1>(client)?[0].into()];
        client.read_exact(&mut bytes).map(|()| bytes)
    }
    fn fixed<const N: usize>(client: &mut TcpStream) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        client.read_exact(&mut bytes).map(|()| bytes)
    }
    let [_version] = fixed(client)?;
    let _ways_to_log_in = counted(client)?;
    client.write_all(&[VERSION, 0])?;
    if fixed(client)? != CONNECT_TO_NAME {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let host = String::from_utf8_lossy(&counted(client)?).into();
    Ok((host, u16::from_be_bytes(fixed(client)?)))
}

/// Copies until either side ends, which the other then sees.
fn relay(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
    let _ = to.shutdown(Shutdown::Write);
}
