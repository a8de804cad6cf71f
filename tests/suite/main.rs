//! Every test of the project, in one binary.

mod check;
mod derive;
mod kernel;
mod language;
mod losses;
mod messages;
mod methods;
mod report;
mod spectrum;
mod stdlib;
mod support;
mod symbolic;
mod tables;
