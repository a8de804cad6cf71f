//! Every test of the project, in one binary.

mod derive;
mod language;
mod messages;
mod report;
mod stdlib;
mod support;
mod symbolic;
mod tables;
