//! The engine against a scripted backend and plugin, on a paused clock.

mod driving;
mod planning;
mod requests;
mod world;
