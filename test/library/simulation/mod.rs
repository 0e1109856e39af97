//! The marine simulators.

mod ground_truth;
mod steered_boat;
