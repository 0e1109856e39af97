//! Tests of evaluation, reports and model fitting.

mod boxes;
mod fit;
mod labels;
mod protocol;
mod reports;
mod scans_and_tracks;
