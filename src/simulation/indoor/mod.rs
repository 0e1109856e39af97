//! A humanoid in a furnished room. The world's x and y axes run along the walls from a corner, and z points up.
//!
//! The order in which the generators draw random numbers defines the room of each seed, so it must not change.

mod config;
mod furniture;
mod material;
mod render;
mod room;
mod simulator;
mod solid;

pub use self::config::IndoorSimulatorConfig;
pub use self::render::SimulatedView;
pub use self::room::Room;
pub use self::simulator::IndoorSimulator;
use crate::random::sample_uniform;
