//! The messages of tracks, and their markers for rviz.

use std::f64::consts::TAU;

use nalgebra::Matrix2;

use super::geometry::{convert_to_pose, create_marker_array, create_point, create_pose};
use super::types::{self as msg, ColorRGBA, Header, Marker, MarkerArray, Point, Pose, Vector3};
use crate::geometry::{PlanarPose, Point2, convert_to_pose3};
use crate::perception::detection::{BuoyColor, Obstacle};
use crate::tracking::TrackedObject;

/// Marker dimensions that are legible in rviz at the usual ranges of 5 to 30 m.
const LINE_WIDTH_M: f64 = 0.08;
const MIN_BODY_SIDE_M: f64 = 0.3;
const LABEL_ELEVATION_M: f64 = 1.2;
const LABEL_HEIGHT_M: f64 = 0.5;
const ARROW_SCALE_M: Vector3 = Vector3 { x: 0.12, y: 0.35, z: 0.4 };
/// An arrow ends where the object will be after this time.
const ARROW_DURATION_S: f64 = 3.0;
const ELLIPSE_SEGMENT_COUNT: u32 = 24;
/// The opacity of an object that is not in the image.
const PREDICTED_OPACITY: f32 = 0.4;
const WHITE: ColorRGBA = ColorRGBA { r: 1.0, g: 1.0, b: 1.0, a: 1.0 };

pub(super) fn create_tracks(header: &Header, objects: &[TrackedObject]) -> msg::Tracks {
    let convert_covariance =
        |covariance: Option<[f64; 3]>| covariance.map_or([f64::NAN; 4], |[xx, xy, yy]| [xx, xy, xy, yy]);
    let create_track = |TrackedObject { obstacle, unobserved_s, .. }: &TrackedObject| {
        let [[width_m, height_m], position_m, [x, y]] =
            [obstacle.size_m, obstacle.position_m, obstacle.velocity_m_s].map(|vector| vector.unwrap_or([f64::NAN; 2]));
        msg::Track {
            id: obstacle.id,
            class_name: obstacle.class_name.get_name().into(),
            color: obstacle.color.map_or_default(BuoyColor::get_name).into(),
            unobserved_s: *unobserved_s,
            width_m,
            height_m,
            position: create_point(position_m.into()),
            position_covariance: convert_covariance(obstacle.position_covariance),
            velocity: Vector3 { x, y, z: 0.0 },
            velocity_covariance: convert_covariance(obstacle.velocity_covariance),
            cpa_m: obstacle.cpa_m.unwrap_or(f64::NAN),
            tcpa_s: obstacle.tcpa_s.unwrap_or(f64::NAN),
        }
    };
    msg::Tracks { header: header.clone(), tracks: objects.iter().map(create_track).collect() }
}

/// Shows each object that has a position: its body, its label, one standard deviation around it, and its velocity.
///
/// The markers are in the level frame, so that rviz shows them even if tf does not link the camera to the odometry.
pub(super) fn create_track_markers(
    header: &Header,
    objects: &[TrackedObject],
    level_from_world: &PlanarPose,
) -> MarkerArray {
    let create_markers = |object: &TrackedObject| {
        let obstacle = &object.obstacle;
        let position_m = Point2::from(obstacle.position_m?);
        let opacity = if object.unobserved_s > 0.0 { PREDICTED_OPACITY } else { 1.0 };
        let color = ColorRGBA { a: opacity, ..get_marker_color(obstacle.color) };
        let markers = [
            obstacle.size_m.map(|size_m| create_body(position_m, size_m)),
            obstacle.position_covariance.map(|covariance| create_ellipse(position_m, covariance)),
            obstacle
                .velocity_m_s
                .filter(|_| object.is_moving)
                .map(|velocity_m_s| create_arrow(position_m, velocity_m_s.into())),
        ];
        let colored_markers =
            markers.into_iter().flatten().map(move |marker| Marker { color: color.clone(), ..marker });
        let id = obstacle.id as i32;
        Some(colored_markers.chain([create_label(position_m, obstacle)]).map(move |marker| Marker {
            header: header.clone(),
            id,
            ..marker
        }))
    };
    let convert_to_level_frame = |marker: Marker| Marker {
        pose: create_pose(&(convert_to_pose3(level_from_world) * convert_to_pose(&marker.pose))),
        ..marker
    };
    create_marker_array(header, objects.iter().filter_map(create_markers).flatten().map(convert_to_level_frame))
}

fn create_raised_pose(position_m: Point2, z: f64) -> Pose {
    Pose { position: Point { z, ..create_point(position_m) }, ..Pose::default() }
}

fn create_body(position_m: Point2, size_m: [f64; 2]) -> Marker {
    let [width_m, height_m] = size_m.map(|side_m| side_m.max(MIN_BODY_SIDE_M));
    let (pose, scale) =
        (create_raised_pose(position_m, height_m / 2.0), Vector3 { x: width_m, y: width_m, z: height_m });
    Marker { ns: "body".into(), r#type: Marker::CYLINDER, pose, scale, ..Marker::default() }
}

fn create_ellipse(position_m: Point2, [xx, xy, yy]: [f64; 3]) -> Marker {
    let axes_m = Matrix2::new(xx, xy, xy, yy).cholesky().map_or_default(|factorization| factorization.l());
    let create_vertex = |index: u32| {
        let (sin, cos) = (TAU * f64::from(index) / f64::from(ELLIPSE_SEGMENT_COUNT)).sin_cos();
        create_point(position_m + axes_m * Point2::new(cos, sin))
    };
    let points = (0..ELLIPSE_SEGMENT_COUNT).flat_map(|index| [index, index + 1]).map(create_vertex).collect();
    let scale = Vector3 { x: LINE_WIDTH_M, y: 0.0, z: 0.0 };
    Marker { ns: "range".into(), r#type: Marker::LINE_LIST, points, scale, ..Marker::default() }
}

fn create_arrow(position_m: Point2, velocity_m_s: Point2) -> Marker {
    let points = [position_m, position_m + velocity_m_s * ARROW_DURATION_S].map(create_point).into();
    Marker { ns: "velocity".into(), r#type: Marker::ARROW, points, scale: ARROW_SCALE_M, ..Marker::default() }
}

fn create_label(position_m: Point2, obstacle: &Obstacle) -> Marker {
    // rviz renders spaces far too wide, so each word has its own line.
    let color_line = obstacle.color.map_or_default(|color| format!("{}\n", color.get_name()));
    let range_line = obstacle.range_m.map_or_default(|range_m| format!("\n{range_m:.1}m"));
    Marker {
        ns: "label".into(),
        r#type: Marker::TEXT_VIEW_FACING,
        text: format!("{color_line}{}{range_line}", obstacle.class_name.get_name()),
        pose: create_raised_pose(
            position_m,
            obstacle.size_m.map_or_default(|[_, height_m]| height_m) + LABEL_ELEVATION_M,
        ),
        scale: Vector3 { x: 0.0, y: 0.0, z: LABEL_HEIGHT_M },
        color: WHITE,
        ..Marker::default()
    }
}

/// The buoy's paint, or the overlay's amber for any other obstacle.
fn get_marker_color(color: Option<BuoyColor>) -> ColorRGBA {
    let [r, g, b] = match color {
        None => [1.0, 0.65, 0.0],
        Some(BuoyColor::Red) => [1.0, 0.0, 0.0],
        Some(BuoyColor::Green) => [0.0, 0.8, 0.0],
        Some(BuoyColor::Yellow) => [1.0, 1.0, 0.0],
        Some(BuoyColor::White) => [1.0; 3],
        Some(BuoyColor::Black) => [0.0; 3],
        Some(BuoyColor::Orange) => [1.0, 0.4, 0.0],
        Some(BuoyColor::Blue) => [0.0, 0.3, 1.0],
    };
    ColorRGBA { r, g, b, a: 1.0 }
}
