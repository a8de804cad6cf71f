//! Every test of the project, in one binary.

mod check;
mod commands;
mod derive;
mod export;
mod grid;
mod kernel;
mod kinds;
mod language;
mod losses;
mod manual;
mod messages;
mod methods;
mod neural;
mod policy;
mod report;
mod simulate;
mod spectrum;
mod stdlib;
mod store;
mod support;
mod symbolic;
mod tables;
