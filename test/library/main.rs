//! Tests of the library and the command line. They need no ROS and no data.

#[cfg(feature = "mavlink")]
mod autopilot;
mod detection;
mod evaluation;
mod geometry;
mod imgproc;
mod io;
mod navigation;
mod perception;
mod pipeline;
mod simulation;
mod support;
mod tracking;
