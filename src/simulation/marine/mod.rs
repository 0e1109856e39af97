//! A boat at sea. The world's x axis points along the course, y to the left, and z up from the water.

mod bearing_index;
mod boat;
mod config;
mod course;
mod dynamics;
mod foam;
mod ground_truth;
mod obstacle;
mod render;
mod sensors;
mod simulator;
mod sitl;
mod straight_course;
mod traffic;

pub use self::boat::BoatSimulator;
pub use self::config::{BoatSimulatorConfig, MarineSimulatorConfig};
pub use self::dynamics::{BoatCommand, BoatState};
pub use self::obstacle::SimulatedObstacle;
pub use self::simulator::{MarineSimulator, SimulatedFrame};
pub use self::sitl::{SITL_STEP_S, SitlBridge};
