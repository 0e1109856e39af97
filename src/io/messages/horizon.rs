//! The topics of `horizon_node`.

use super::geometry::{create_costmap, create_laser_scan, create_tf_message};
use super::image::{create_mask_image, create_rgb_image};
use super::results::{MessageSink, ProcessedFrame, ResultTopics, Topic};
use super::serialization::{Message, MessageError};
use super::tracks::{create_track_markers, create_tracks};
use super::types::{self as msg, Header, Image, LaserScan, MarkerArray, Point32, TFMessage};
use crate::estimation::AttitudeSource;
use crate::imgproc::texture::TextureFeatures;
use crate::perception::complexity::ComplexityFeatures;
use crate::perception::detection::Obstacle;
use crate::pipeline::marine::{HorizonProcessor, MarinePerceptionResult};
use crate::visualization::Overlay;

/// The topic that passes complexity features to `complexity_node`.
pub const FEATURES_TOPIC: &str = "~/evidence";

impl ResultTopics for HorizonProcessor {
    const TOPICS: &[Topic] = &[
        Topic::new::<Image>("~/mask", 3),
        Topic::new::<msg::Horizon>("~/horizon", 10),
        Topic::new::<msg::Obstacles>("~/obstacles", 10),
        Topic::new::<LaserScan>("~/scan", 10),
        Topic::new::<msg::Tracks>("~/tracks", 10),
        Topic::new::<msg::OccupancyGrid>("~/costmap", 3),
        Topic::new::<Image>("~/overlay", 3),
        Topic::new::<MarkerArray>("~/markers", 3),
        Topic::new::<TFMessage>("/tf", 10),
        Topic::new::<msg::Evidence>(FEATURES_TOPIC, 10),
    ];

    /// Small and urgent messages are published first.
    fn publish<S: MessageSink>(
        &mut self,
        sink: &mut S,
        processed: &ProcessedFrame<MarinePerceptionResult>,
    ) -> Result<(), S::Error> {
        let &ProcessedFrame { header, frame, output, compute_time_ms } = processed;
        let level_header =
            Header { frame_id: self.get_config().resolve_level_frame(sink.get_frame_prefix()), ..header.clone() };
        if let Some(plane) = &output.plane {
            let frame_from_level = output.frame_from_optical * plane.get_optical_from_level();
            if let Some(message) = create_tf_message(header, &level_header.frame_id, &frame_from_level) {
                sink.publish_if_subscribed("/tf", || message)?;
            }
        }
        if let Some(scan) = &output.scan {
            sink.publish_if_subscribed("~/scan", || create_laser_scan(&level_header, scan))?;
        }
        let world_header = output
            .ego
            .world_frame
            .clone()
            .map_or(level_header.clone(), |frame_id| Header { frame_id, ..header.clone() });
        sink.publish_if_subscribed("~/tracks", || create_tracks(&world_header, &output.tracks))?;
        sink.publish_if_subscribed("~/obstacles", || create_obstacles(header, &output.obstacles))?;
        sink.publish_if_subscribed("~/horizon", || create_horizon(header, output, compute_time_ms))?;
        sink.publish_if_subscribed("~/markers", || {
            create_track_markers(&level_header, &output.tracks, &output.ego.get_output_from_level().inverse())
        })?;
        if let Some(grid) = self.get_grid() {
            sink.publish_if_subscribed("~/costmap", || create_costmap(&world_header, grid))?;
        }
        sink.publish_if_subscribed("~/mask", || create_mask_image(header, &output.mask))?;
        sink.publish_if_subscribed("~/overlay", || create_rgb_image(header, output.render_overlay(&frame.rgb)))?;
        if sink.has_subscribers(FEATURES_TOPIC)
            && let Some(features) = self.compute_complexity_features(frame, output)
        {
            sink.publish(FEATURES_TOPIC, &create_features(header, &features))?;
        }
        Ok(())
    }
}

fn create_horizon(header: &Header, result: &MarinePerceptionResult, compute_time_ms: f64) -> msg::Horizon {
    let horizon = result.horizon.as_ref();
    let source = match horizon.map(|horizon| horizon.source) {
        None => "none",
        Some(AttitudeSource::Image) => "image",
        Some(AttitudeSource::Imu) => "imu",
        Some(AttitudeSource::Both) => "both",
    };
    msg::Horizon {
        header: header.clone(),
        source: source.into(),
        row: horizon.map_or(f64::NAN, |horizon| horizon.row),
        tilt_deg: horizon.map_or(f64::NAN, |horizon| horizon.tilt_deg),
        line_confidence: horizon.map_or_default(|horizon| horizon.confidence),
        roll_deg: result.roll_deg.unwrap_or(f64::NAN),
        pitch_deg: result.pitch_deg.unwrap_or(f64::NAN),
        confidence: result.confidence,
        water_edge: result.water_edge.iter().map(|&[x, y]| Point32 { x: x as f32, y: y as f32, z: 0.0 }).collect(),
        ms: compute_time_ms,
    }
}

fn create_obstacles(header: &Header, obstacles: &[Obstacle]) -> msg::Obstacles {
    let create_obstacle = |obstacle: &Obstacle| msg::Obstacle {
        id: obstacle.id,
        r#box: obstacle.box_px,
        confidence: obstacle.confidence,
        bearing_deg: obstacle.bearing_deg.unwrap_or(f64::NAN),
        bearing_sigma_deg: obstacle.bearing_sigma_deg.unwrap_or(f64::NAN),
        range_m: obstacle.range_m.unwrap_or(f64::NAN),
        range_sigma_m: obstacle.range_sigma_m.unwrap_or(f64::NAN),
    };
    msg::Obstacles { header: header.clone(), obstacles: obstacles.iter().map(create_obstacle).collect() }
}

fn create_features(header: &Header, features: &ComplexityFeatures) -> msg::Evidence {
    msg::Evidence {
        header: header.clone(),
        follows_on: features.is_continuous,
        confidence: features.confidence,
        appearance: features.element_logits.map_or_default(Vec::from),
        texture: features.texture.to_array(),
        land_share: features.land_fraction,
        floating_share: features.largest_obstacle_fraction,
        tilt_deg: features.tilt_deg.unwrap_or(f64::NAN),
        shore_tilt_deg: features.shore_tilt_deg.unwrap_or(f64::NAN),
        roll_rate_deg_s: features.roll_rate_deg_s,
    }
}

/// Converts a message on [`FEATURES_TOPIC`], and rejects values that no processor computes.
pub fn convert_to_features(message: &msg::Evidence) -> Result<ComplexityFeatures, MessageError> {
    let fractions = [message.confidence, message.land_share, message.floating_share];
    let is_valid = fractions.iter().all(|fraction| (0.0..=1.0).contains(fraction))
        && message.roll_rate_deg_s.is_finite()
        && message.appearance.iter().chain(&message.texture).all(|value| value.is_finite());
    is_valid.ok_or(MessageError::OutOfRange { message_type: msg::Evidence::NAME })?;
    let keep_finite = |value: f64| value.is_finite().then_some(value);
    Ok(ComplexityFeatures {
        is_continuous: message.follows_on,
        confidence: message.confidence,
        element_logits: message.appearance[..].try_into().ok(),
        texture: TextureFeatures::from_array(message.texture),
        land_fraction: message.land_share,
        largest_obstacle_fraction: message.floating_share,
        tilt_deg: keep_finite(message.tilt_deg),
        shore_tilt_deg: keep_finite(message.shore_tilt_deg),
        roll_rate_deg_s: message.roll_rate_deg_s,
    })
}
