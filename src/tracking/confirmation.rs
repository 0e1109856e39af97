//! Decides over time whether a track is a real object, by a sequential probability ratio test.

use crate::perception::detection::{Obstacle, ObstacleClass};

/// Frames this far apart count as independent evidence, so that the frame rate does not change the result.
const EVIDENCE_INTERVAL_S: f64 = 0.1;
/// A longer gap between frames is not evidence.
const MAX_INTERVAL_S: f64 = 0.25;
const CONFIRMATION_LOG_ODDS: f64 = 3.0;
/// The limits make a confirmed track tentative again after about two seconds of contrary evidence.
const MIN_LOG_ODDS: f64 = -3.0;
const MAX_LOG_ODDS: f64 = 15.0;
/// Most of what appears in the middle of a video is a wave. With this limit, even a clear object needs about 0.2 s.
const MAX_NEW_TRACK_LOG_ODDS: f64 = 1.05;
/// The evidence of a frame that shows open water where the track should be.
const MISS_LOG_ODDS: f64 = -1.0;
/// Nearly all waves and whitecaps have a lower [`Appearance::contrast`](crate::perception::detection::Appearance).
const NEUTRAL_CONTRAST: f64 = 2.2;
const CONTRAST_LOG_ODDS_RANGE: (f64, f64) = (-1.5, 2.0);
/// The confidence at which a shore, another obstacle of the segmentation, or a detection is as often false as real.
const NEUTRAL_SHORE_CONFIDENCE: f64 = 0.88;
const NEUTRAL_MASK_CONFIDENCE: f64 = 0.8;
const NEUTRAL_DETECTION_CONFIDENCE: f64 = 0.5;
const CONFIDENCE_LOG_ODDS_RANGE: (f64, f64) = (-0.7, 2.5);
/// Foam lies flat, so it is much wider than tall in the image.
const MIN_UPRIGHT_ASPECT_RATIO: f64 = 0.75;
const UPRIGHT_LOG_ODDS: f64 = 0.7;
const REFLECTION_LOG_ODDS: f64 = -2.5;
/// An object that looks like foam is confirmed once it has outlasted a breaking wave. A miss costs twice its time.
const MAX_FOAM_LIFETIME_S: f64 = 3.0;
const MISS_TIME_FACTOR: f64 = 2.0;
/// An obstacle that covers this fraction of the image is confirmed at once, unless it looks like a wave.
const MIN_LARGE_AREA_FRACTION: f64 = 0.015;

/// The accumulated evidence that a track is an object.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Confirmation {
    log_odds: f64,
    persistence_s: f64,
    is_confirmed: bool,
    /// Whether the track began in the middle of a video.
    has_appeared: bool,
}

impl Confirmation {
    pub fn new(obstacle: &Obstacle, image_area_px: f64, has_appeared: bool) -> Self {
        let mut confirmation = Self { has_appeared, ..Self::default() };
        confirmation.add_observation(obstacle, image_area_px, EVIDENCE_INTERVAL_S);
        confirmation
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn add_observation(&mut self, obstacle: &Obstacle, image_area_px: f64, interval_s: f64) {
        let interval_s = interval_s.clamp(0.0, MAX_INTERVAL_S);
        let evidence = compute_evidence(obstacle);
        // A band of distant waves and a reflection last as long as any object.
        if obstacle.class_name != ObstacleClass::Shore && !obstacle.appearance.is_reflection {
            self.persistence_s = (self.persistence_s + interval_s).min(2.0 * MAX_FOAM_LIFETIME_S);
        }
        let [.., width, height] = obstacle.box_px;
        if evidence > 0.0 && width * height >= MIN_LARGE_AREA_FRACTION * image_area_px {
            self.log_odds = self.log_odds.max(CONFIRMATION_LOG_ODDS);
        }
        let max_evidence = if self.has_appeared && !self.is_confirmed { MAX_NEW_TRACK_LOG_ODDS } else { f64::INFINITY };
        self.add_evidence(evidence.min(max_evidence), interval_s);
    }

    pub fn add_miss(&mut self, interval_s: f64) {
        let interval_s = interval_s.clamp(0.0, MAX_INTERVAL_S);
        self.persistence_s = (self.persistence_s - MISS_TIME_FACTOR * interval_s).max(0.0);
        self.add_evidence(MISS_LOG_ODDS, interval_s);
    }

    fn add_evidence(&mut self, evidence: f64, interval_s: f64) {
        self.log_odds = (self.log_odds + evidence * interval_s / EVIDENCE_INTERVAL_S).clamp(MIN_LOG_ODDS, MAX_LOG_ODDS);
        let threshold = if self.is_confirmed { MIN_LOG_ODDS } else { CONFIRMATION_LOG_ODDS };
        self.is_confirmed = self.log_odds > threshold || self.persistence_s >= MAX_FOAM_LIFETIME_S;
    }
}

/// The log-likelihood ratio of an object against a wave, for one independent observation.
fn compute_evidence(obstacle: &Obstacle) -> f64 {
    if obstacle.appearance.is_reflection {
        return REFLECTION_LOG_ODDS;
    }
    let compute_logit = |probability: f64| (probability / (1.0 - probability)).ln();
    let clamp = |value: f64, (min, max): (f64, f64)| value.clamp(min, max);
    let neutral_confidence = match obstacle.class_name {
        ObstacleClass::Shore => NEUTRAL_SHORE_CONFIDENCE,
        ObstacleClass::Other => NEUTRAL_MASK_CONFIDENCE,
        _ => NEUTRAL_DETECTION_CONFIDENCE,
    };
    let [.., width, height] = obstacle.box_px;
    let is_upright = height >= MIN_UPRIGHT_ASPECT_RATIO * width;
    let contrast_log_odds = clamp(f64::from(obstacle.appearance.contrast) - NEUTRAL_CONTRAST, CONTRAST_LOG_ODDS_RANGE);
    let mut confidence_log_odds =
        clamp(compute_logit(obstacle.confidence) - compute_logit(neutral_confidence), CONFIDENCE_LOG_ODDS_RANGE);
    // The detector takes some whitecaps and reflections for objects, and repeats that error for as long as they last.
    if obstacle.appearance.is_on_open_water && contrast_log_odds < 0.0 {
        confidence_log_odds = confidence_log_odds.min(0.0);
    }
    contrast_log_odds + confidence_log_odds + UPRIGHT_LOG_ODDS * f64::from(is_upright)
}
