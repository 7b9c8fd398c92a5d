//! `tinyclaw serve`, through real sockets.

mod bench;
mod clients;
mod extensions;
mod guards;
mod lifecycle;
mod methods;
mod openai;
mod served;
mod socket;
mod tools;
mod turns;

use served::*;
