//! A small HTTP/1.1 server on loopback, on which the mocks are built.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Each is sent as a chunk of its own.
    pub pieces: Vec<Vec<u8>>,
    /// The connection drops before the body's end.
    pub cut: bool,
}

impl HttpResponse {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, pieces: vec![body.into()], ..Self::default() }
            .header("content-type", content_type)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn write_to(&self, stream: &mut impl Write) -> io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {} Status\r\ntransfer-encoding: chunked\r\n{headers}\r\n",
            self.status
        );
        stream.write_all(head.as_bytes())?;
        for piece in self.pieces.iter().filter(|piece| !piece.is_empty()) {
            stream.write_all(
                &[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat(),
            )?;
        }
        if self.cut {
            Err(io::ErrorKind::ConnectionAborted.into())
        } else {
            stream.write_all(b"0\r\n\r\n")
        }
    }
}

impl HttpRequest {
    /// `None` when the client has hung up.
    pub fn read_from(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let (method, path) = first.rsplit_once(' ')?.0.split_once(' ')?;
        let headers: BTreeMap<_, _> = lines
            .filter_map(|line| {
                line.split_once(':')
                    .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            })
            .collect();
        let mut body =
            vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).ok()?;
        Some(Self { method: method.into(), path: path.into(), headers, body })
    }
}

/// Answers each request on a connection with `handler`, until the client hangs up.
pub fn converse(stream: impl Read + Write, handler: impl Fn(HttpRequest) -> HttpResponse) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = HttpRequest::read_from(&mut stream) {
        if handler(request).write_to(stream.get_mut()).is_err() {
            return;
        }
    }
}

pub struct Server {
    pub port: u16,
    /// `http://127.0.0.1:PORT`
    pub url: String,
    connections: Arc<AtomicUsize>,
    closed: Arc<AtomicBool>,
}

impl Server {
    pub fn start(handler: impl Fn(HttpRequest) -> HttpResponse + Send + Sync + 'static) -> Self {
        Self::raw(move |stream| converse(stream, &handler))
    }

    /// Serves `https://localhost`, and gives its self-signed certificate as PEM.
    pub fn tls(
        handler: impl Fn(HttpRequest) -> HttpResponse + Send + Sync + 'static,
    ) -> (Self, String) {
        Self::tls_as("localhost", handler)
    }

    /// As [`Self::tls`], with a certificate for `host`.
    pub fn tls_as(
        host: &str,
        handler: impl Fn(HttpRequest) -> HttpResponse + Send + Sync + 'static,
    ) -> (Self, String) {
        let made = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[allow(deprecated, reason = "the programs are built with this provider alone")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let mut server = Self::raw(move |socket| {
            let tls = ServerConnection::new(config.clone()).unwrap();
            converse(StreamOwned::new(tls, socket), &handler);
        });
        server.url = format!("https://localhost:{}", server.port);
        (server, made.cert.pem())
    }

    /// Gives each connection to `serve` on a thread of its own: for WebSockets or silence.
    pub fn raw(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!("http://127.0.0.1:{port}");
        let server = Self { port, url, connections: Arc::default(), closed: Arc::default() };
        let (serve, connections, closed) =
            (Arc::new(serve), server.connections.clone(), server.closed.clone());
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst))
            {
                connections.fetch_add(1, Ordering::SeqCst);
                let _ = stream.set_nodelay(true);
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// A loopback port on which nothing listens, until a server that is told its number does.
pub fn free_port() -> u16 {
    // While a socket is bound to it, the kernel gives it to no other test. As that socket never
    // listens, a server with either of these options can bind beside it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).and_then(|()| socket.set_reuseport(true)).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    std::mem::ManuallyDrop::new(socket).local_addr().unwrap().port()
}
