//! Starts `nats-server` on loopback.

use std::net::TcpStream;

use nix::sys::signal::Signal;

use super::*;

pub struct Nats {
    pub url: String,
    pub home: Home,
    port: u16,
    process: Option<Running>,
}

impl Nats {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `config` is added to the server's own file.
    pub fn with(config: &str) -> Self {
        let (mut home, port) = (Home::new(), free_port());
        // Debian puts it in sbin.
        home.set_env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        let store = home.root.join("store");
        let own = format!(
            "listen: 127.0.0.1:{port}\nserver_name: n{port}\nlog_file: log\njetstream {{store_dir: {store:?}}}"
        );
        home.put("nats.conf", format!("{own}\n{config}\n"));
        let mut nats = Self { url: format!("nats://127.0.0.1:{port}"), home, port, process: None };
        nats.revive();
        nats
    }

    pub fn cluster() -> [Self; 3] {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("nats://127.0.0.1:{port}"));
        ports.map(|port| {
            Self::with(&format!(
                "cluster {{name: c, listen: 127.0.0.1:{port}, routes: {routes:?}}}"
            ))
        })
    }

    pub fn kill(&mut self) {
        let process = self.process.take().unwrap();
        process.signal(Signal::SIGKILL);
        process.wait().exits(137);
    }

    /// Starts it on the same port and files.
    pub fn revive(&mut self) {
        let process = self.process.insert(self.home.start(&["nats-server", "-c", "nats.conf"]));
        wait_for("nats-server", || {
            assert!(process.child.try_wait().unwrap().is_none(), "nats-server did not start");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub fn pid(&self) -> i32 {
        self.process.as_ref().unwrap().pid().as_raw()
    }

    /// All the bytes that its streams hold.
    pub fn stored(&self) -> String {
        self.home.sh("find ../store -name '*.blk' -exec cat {} +").ok().stdout
    }
}
