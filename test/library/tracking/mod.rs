//! Confirmation, motion estimates and the map of the water.

mod confirmation;
mod kinematics;
mod scene;
mod water_map;
