//! A turn from end to end: the driver, the transcript and the shell script.

mod bad_input;
mod command_line;
mod cron;
mod parking;
mod real_model;
mod repair;
mod resident;
mod script;
mod stages;
mod transcript;
