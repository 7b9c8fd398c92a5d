//! What we add to ureq's connections: fewer writes, and a short wait for the end of a body.

use std::{cell::Cell, io, sync::Arc, time::Duration};

use ureq::{
    Error,
    unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport},
};

/// About what a new connection would cost.
const GRACE: Duration = Duration::from_millis(200);

thread_local! {
    static IS_FINISHING: Cell<bool> = const { Cell::new(false) };
}

/// Discards what is left of a body from a [`crate::Client`], so that its connection can be used again.
/// Some servers hold a stream open after its last event, so this gives up sooner than a read would.
pub fn finish(mut body: impl io::Read) {
    IS_FINISHING.set(true);
    // One read meets the end or a last few bytes, and the next the end. Failing only loses the connection.
    let _ = body.read(&mut [0; 4096]).and_then(|_| body.read(&mut [0; 4096]));
    IS_FINISHING.set(false);
}

/// Makes a [`Connection`] of each transport.
#[derive(Debug)]
pub(crate) struct Wrap(pub Arc<()>);

#[derive(Debug)]
pub(crate) struct Connection<T> {
    inner: T,
    /// Output that waits for more: ureq would wake the server for a head, and again for its body.
    held: Vec<u8>,
    /// Tells the resolver that a connection is open.
    _holder: Arc<()>,
}

impl<T: Transport> Connector<T> for Wrap {
    type Out = Connection<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Connection { inner, held: Vec::new(), _holder: self.0.clone() }))
    }
}

impl<T: Transport> Connection<T> {
    fn send_held(&mut self, timeout: NextTimeout) -> Result<(), Error> {
        let room = self.inner.buffers().output().len();
        for piece in std::mem::take(&mut self.held).chunks(room) {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }
}

impl<T: Transport> Transport for Connection<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let buffer = self.inner.buffers().output();
        if amount == buffer.len() && self.held.is_empty() {
            return self.inner.transmit_output(amount, timeout);
        }
        self.held.extend_from_slice(&buffer[..amount]);
        if self.held.len() < buffer.len() { Ok(()) } else { self.send_held(timeout) }
    }

    fn await_input(&mut self, mut timeout: NextTimeout) -> Result<bool, Error> {
        // What it waits for is an answer, so the limit on a read does for this write too.
        self.send_held(NextTimeout { per_write: timeout.per_read, ..timeout })?;
        if IS_FINISHING.get() {
            timeout.per_read = Some(GRACE.into());
        }
        self.inner.await_input(timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
