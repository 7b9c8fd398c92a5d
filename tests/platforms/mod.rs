//! Discord, Slack, WhatsApp and QQ, each against a mock of its own.

mod bot;
mod clients;
mod discord;
mod gateway;
mod mock;
mod qq;
mod slack;
mod whatsapp;
