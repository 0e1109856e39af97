//! Scores scans and tracks against the `truth.jsonl` of each sequence.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::log::log_message;
use crate::evaluation::{FrameScore, Metrics, ScanEvaluator, TrackEvaluator, VelocityFrame};
use crate::io::datasets::list_side_directories;
use crate::io::formats::frame_truth::{FrameTruth, TRUTH_FILE, read_truth_file};
use crate::io::paths::{get_file_name, get_stem};
use crate::io::recording::ImageRecord;
use crate::pipeline::marine::MarinePerceptionResult;

/// Far below a frame interval, and above the rounding of stamps.
const TIME_TOLERANCE_S: f64 = 1e-4;

#[derive(Default)]
pub struct TruthScorer {
    /// The directory of the current image.
    image_directory: PathBuf,
    /// The truth of its images, by their stems.
    frames: HashMap<String, FrameTruth>,
    sequence_index: usize,
    /// Whether any frame had its truth.
    has_truth: bool,
    /// The description of the first frame whose time differs from that in its truth.
    time_mismatch: Option<String>,
    scans: ScanEvaluator,
    tracks: TrackEvaluator,
}

impl TruthScorer {
    /// Reads the truth of the sequence of `record`, if that is a new one.
    pub fn select_sequence(&mut self, record: &ImageRecord) -> Result<()> {
        let path = record.path.as_deref().map(std::path::absolute).transpose()?.unwrap_or_default();
        let directory = path.parent().unwrap_or(&path);
        if directory != self.image_directory {
            self.image_directory = directory.into();
            self.sequence_index += 1;
            let mut candidates = list_side_directories(directory).map(|directory| directory.join(TRUTH_FILE));
            let truth_path = candidates.find(|path| record.path.is_some() && path.is_file());
            self.frames = truth_path.as_deref().map(read_truth_file).transpose()?.unwrap_or_default();
        }
        Ok(())
    }

    /// Returns `None` for a frame without truth or without a scan.
    pub fn score_frame(&mut self, record: &ImageRecord, output: &MarinePerceptionResult) -> Option<FrameScore> {
        let truth = self.frames.get(get_stem(&get_file_name(record.path.as_deref()?)))?;
        self.has_truth = true;
        let time_s = record.log_time.to_seconds();
        if (time_s - truth.time_s).abs() > TIME_TOLERANCE_S {
            self.time_mismatch.get_or_insert_with(|| describe_time_mismatch(&self.image_directory, record, truth));
            return None;
        }
        let frame = if output.ego.world_frame.is_some() { VelocityFrame::World } else { VelocityFrame::Camera };
        self.tracks.add_frame(self.sequence_index, truth, &output.obstacles, frame);
        let score = self.scans.add_frame(&truth.scan, output.scan.as_ref());
        output.scan.is_some().then_some(score)
    }

    /// Computes the metrics, or logs why there are none.
    pub fn finish(self) -> Metrics {
        let mut metrics = Metrics::new();
        if let Some(mismatch) = self.time_mismatch {
            log_message(&format!("scans and tracks are not scored: {mismatch}"));
        } else if self.scans.has_scans() {
            metrics.extend(self.scans.compute_metrics());
            metrics.extend(self.tracks.compute_metrics());
        } else if self.has_truth {
            log_message("scans and tracks are not scored: no frame has a scan, which requires camera_height_m");
        }
        metrics
    }
}

fn describe_time_mismatch(directory: &Path, record: &ImageRecord, truth: &FrameTruth) -> String {
    format!(
        "{} in {} is read at {} s, but {TRUTH_FILE} has it at {} s; give the --fps of the sequence and all its images",
        record.name,
        directory.display(),
        record.log_time.to_seconds(),
        truth.time_s
    )
}
