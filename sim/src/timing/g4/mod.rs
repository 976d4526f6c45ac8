//! The two pipelines that were sold as the G4, and what they have in common.
//!
//! Instructions are taken in program order, and each is stamped with the cycle of every stage.
//! Every queue, station and rename pool remembers when its entries were given up, so a stall backs
//! up all the way to fetch. "AN2203" is Motorola's MPC7450 Software Optimization Guide, and "UM" the
//! MPC7400 User's Manual.

mod block;
mod fetch;
mod figures;
pub mod mpc7400;
pub mod mpc7450;
mod predictor;
mod sequencer;
mod spec;
mod store_queue;
mod surroundings;

pub use predictor::Predictor;

type Turn<'a> = super::Turn<'a, surroundings::Question>;
