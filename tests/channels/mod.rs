//! Chat channels, through Telegram and a custom channel: what is done once for all platforms.

mod approvals;
mod bot;
mod client;
mod conversation;
mod crashes;
mod groups;
mod markdown;
mod mock;
mod pairing;
mod pipeline;
mod send;
mod telegram;
mod tools;

use bot::*;
