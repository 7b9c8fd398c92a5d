//! Tests of the built programs, from outside. Each area is a module, and all share `support`.

mod support;
mod turn;
