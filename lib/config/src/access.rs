//! Which paths a run may look at, and which hold secrets.
