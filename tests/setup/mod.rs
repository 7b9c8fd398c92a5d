//! `tc-setup`: onboarding, the doctor, settings and logs.

mod config;
mod doctor;
mod logs;
mod onboard;
