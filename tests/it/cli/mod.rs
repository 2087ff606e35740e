//! The command line, as a person uses it.

mod application;
mod doctor;
mod generate;
mod terminal;
