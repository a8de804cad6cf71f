//! Every test of the project, in one binary.

mod check;
mod commands;
mod derive;
mod export;
mod kernel;
mod kinds;
mod language;
mod losses;
mod messages;
mod methods;
mod report;
mod spectrum;
mod manual;
mod messages;
mod policy;
mod report;
mod simulate;
mod stdlib;
mod store;
mod support;
mod symbolic;
mod tables;
