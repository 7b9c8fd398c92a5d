//! Reads the end of a body whose content is complete, so that its connection can be used again.

use std::{cell::Cell, io, time::Duration};

use ureq::{
    Error,
    unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport},
};

/// About what a new connection would cost.
const GRACE: Duration = Duration::from_millis(200);

thread_local! {
    static IS_FINISHING: Cell<bool> = const { Cell::new(false) };
}

/// Discards what is left of a body from a [`crate::Client`]. Some servers hold a stream open after
/// its last event, so this gives up soon, where an ordinary read would wait out the whole silence.
pub fn finish(mut body: impl io::Read) {
    IS_FINISHING.set(true);
    // One read meets the end or a last few bytes, and the next the end. Failing only loses the connection.
    let _ = body.read(&mut [0; 4096]).and_then(|_| body.read(&mut [0; 4096]));
    IS_FINISHING.set(false);
}

/// As a connector, it wraps each transport; as a transport, it obeys [`finish`].
#[derive(Debug)]
pub(crate) struct Impatient<T>(pub T);

impl<T: Transport> Connector<T> for Impatient<()> {
    type Out = Impatient<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(Impatient))
    }
}

impl<T: Transport> Transport for Impatient<T> {
    fn await_input(&mut self, mut timeout: NextTimeout) -> Result<bool, Error> {
        if IS_FINISHING.get() {
            timeout.per_read = Some(GRACE.into());
        }
        self.0.await_input(timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}
