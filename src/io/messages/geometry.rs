//! Conversions of stamps, poses, velocities, scans, grids and markers to and from ROS messages.

use nalgebra::Quaternion;

use super::types::{self as msg, Header, LaserScan, MapMetaData, Marker, MarkerArray, TFMessage, Time};
use crate::geometry::{PlanarPose, Point2, Pose, Rotation, Vector, Velocity, convert_to_pose3};
use crate::mapping::{CellState, OccupancyGrid, Scan};
use crate::time::Stamp;

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// Nav2 waits for tf to cover 50 ms after a scan. The extra microsecond avoids the stamp of a later image, which tf2
/// would discard as a duplicate.
const TF_LOOKAHEAD_S: f64 = 0.050_001;
/// The tolerance of tf2, on the squared norm.
const QUATERNION_NORM_TOLERANCE: f64 = 0.01;

/// Converts a time message.
pub fn convert_to_stamp(time: &Time) -> Stamp {
    Stamp(i64::from(time.sec) * NANOSECONDS_PER_SECOND + i64::from(time.nanosec))
}

/// Creates a header.
pub fn create_header(stamp: Stamp, frame_id: &str) -> Header {
    let sec = stamp.0.div_euclid(NANOSECONDS_PER_SECOND) as i32;
    let nanosec = stamp.0.rem_euclid(NANOSECONDS_PER_SECOND) as u32;
    Header { stamp: Time { sec, nanosec }, frame_id: frame_id.into() }
}

/// Converts a transform message. Returns `None` unless its quaternion is normalized, as tf2 requires.
pub fn convert_transform_to_pose(transform: &msg::Transform) -> Option<Pose> {
    let quaternion = convert_to_quaternion(&transform.rotation);
    let is_normalized = (quaternion.norm_squared() - 1.0).abs() < QUATERNION_NORM_TOLERANCE;
    let translation = convert_to_vector(&transform.translation);
    is_normalized.then(|| Pose::from_parts(translation.into(), Rotation::new_normalize(quaternion)))
}

/// Creates the transform of `child_frame` in the frame of `parent`.
pub fn create_transform(parent: &Header, child_frame: &str, parent_from_child: &Pose) -> msg::TransformStamped {
    let translation = create_vector(&parent_from_child.translation.vector);
    let transform = msg::Transform { translation, rotation: create_quaternion(&parent_from_child.rotation) };
    msg::TransformStamped { header: parent.clone(), child_frame_id: child_frame.into(), transform }
}

/// Creates the tf message of a frame that exists only at the stamps of images. `None` if `parent` has no frame name.
///
/// The transform is repeated with a later stamp, so that Nav2 can use a scan without waiting for the next image.
pub fn create_tf_message(parent: &Header, child_frame: &str, parent_from_child: &Pose) -> Option<TFMessage> {
    let later_parent = create_header(convert_to_stamp(&parent.stamp).add_seconds(TF_LOOKAHEAD_S), &parent.frame_id);
    let transforms = [parent, &later_parent].map(|header| create_transform(header, child_frame, parent_from_child));
    (!parent.frame_id.is_empty()).then(|| TFMessage { transforms: transforms.into() })
}

/// Converts a pose message. An all-zero quaternion, as in a goal that was typed by hand, is the identity.
pub fn convert_to_pose(pose: &msg::Pose) -> Pose {
    let msg::Point { x, y, z } = pose.position;
    let quaternion = convert_to_quaternion(&pose.orientation);
    let rotation = if quaternion.norm() == 0.0 { Rotation::identity() } else { Rotation::new_normalize(quaternion) };
    Pose::from_parts([x, y, z].into(), rotation)
}

/// Creates a pose message in the plane z = 0.
pub fn create_planar_pose(pose: &PlanarPose) -> msg::Pose {
    create_pose(&convert_to_pose3(pose))
}

/// Creates a pose message.
pub fn create_pose(pose: &Pose) -> msg::Pose {
    let [x, y, z] = pose.translation.vector.into();
    msg::Pose { position: msg::Point { x, y, z }, orientation: create_quaternion(&pose.rotation) }
}

/// Creates a point message in the plane z = 0.
pub fn create_point(position: Point2) -> msg::Point {
    msg::Point { x: position.x, y: position.y, z: 0.0 }
}

/// Creates a twist message in the plane z = 0.
pub fn create_twist(velocity: Velocity) -> msg::Twist {
    let angular = create_vector(&(Vector::z() * velocity.angular_rad_s));
    msg::Twist { linear: create_vector(&velocity.linear_m_s.push(0.0)), angular }
}

/// Converts the planar part of a twist message.
pub fn convert_to_velocity(twist: &msg::Twist) -> Velocity {
    Velocity { linear_m_s: convert_to_vector(&twist.linear).xy(), angular_rad_s: twist.angular.z }
}

/// Creates an array whose markers replace all earlier ones.
pub fn create_marker_array(header: &Header, markers: impl IntoIterator<Item = Marker>) -> MarkerArray {
    // With a namespace, rviz clears only that namespace. It rejects an array in which two markers share namespace and id.
    let delete_all = Marker { header: header.clone(), id: -1, action: Marker::DELETEALL, ..Marker::default() };
    MarkerArray { markers: [delete_all].into_iter().chain(markers).collect() }
}

/// Creates a laser scan message.
pub fn create_laser_scan(header: &Header, scan: &Scan) -> LaserScan {
    LaserScan {
        header: header.clone(),
        angle_min: scan.first_bearing_rad as f32,
        angle_max: scan.get_last_bearing_rad() as f32,
        angle_increment: scan.spacing_rad as f32,
        range_min: scan.min_range_m as f32,
        range_max: scan.max_range_m as f32,
        ranges: scan.ranges_m.clone(),
        ..LaserScan::default()
    }
}

/// Creates a grid message, in which 0 is free, 100 is occupied and -1 is unknown.
pub fn create_costmap(header: &Header, grid: &OccupancyGrid) -> msg::OccupancyGrid {
    let costs = grid.get_states().map(|state| match state {
        CellState::Free => 0,
        CellState::Occupied => 100,
        CellState::Unknown | CellState::Occluded => -1,
    });
    let info = MapMetaData {
        map_load_time: header.stamp.clone(),
        resolution: grid.get_resolution_m() as f32,
        width: costs.ncols() as u32,
        height: costs.nrows() as u32,
        origin: create_planar_pose(&grid.get_origin_m().into()),
    };
    msg::OccupancyGrid { header: header.clone(), info, data: costs.into_raw_vec_and_offset().0 }
}

/// Creates a vector message.
pub fn create_vector(vector: &Vector) -> msg::Vector3 {
    msg::Vector3 { x: vector.x, y: vector.y, z: vector.z }
}

pub(super) fn convert_to_vector(vector: &msg::Vector3) -> Vector {
    Vector::new(vector.x, vector.y, vector.z)
}

fn convert_to_quaternion(&msg::Quaternion { x, y, z, w }: &msg::Quaternion) -> Quaternion<f64> {
    Quaternion::new(w, x, y, z)
}

/// Creates a quaternion message.
pub fn create_quaternion(rotation: &Rotation) -> msg::Quaternion {
    let [x, y, z, w] = rotation.coords.into();
    msg::Quaternion { x, y, z, w }
}
