//! The messages that Sightline reads and writes. Their `.msg` files explain the fields.
#![allow(missing_docs)]

use bytes::Bytes;

use super::serialization::{Field, Message, Reader, Result};

macro_rules! default {
    () => {
        Default::default()
    };
    ($value:expr) => {
        $value
    };
}

macro_rules! messages {
    ($($package:ident / $name:ident { $($field:ident: $field_type:ty $(= $default:expr)?),* })*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(pub $field: $field_type),*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: default!($($default)?)),* }
            }
        }

        impl Message for $name {
            const NAME: &str = concat!(stringify!($package), "/msg/", stringify!($name));
        }

        impl Field for $name {
            fn get_type_name() -> std::string::String {
                Self::NAME.replace("/msg/", "/")
            }

            fn collect_definitions(definitions: &mut Vec<(std::string::String, std::string::String)>) {
                if definitions.iter().all(|(name, _)| *name != Self::get_type_name()) {
                    let lines = [$(format!("{} {}\n", <$field_type>::get_type_name(), stringify!($field).replace("r#", ""))),*];
                    definitions.push((Self::get_type_name(), lines.concat()));
                    $(<$field_type>::collect_definitions(definitions);)*
                }
            }

            fn read(reader: &mut Reader) -> Result<Self> {
                if Self::NAME == Header::NAME {
                    reader.skip_sequence_number()?;
                }
                Ok(Self { $($field: reader.read_field()?),* })
            }

            fn write(&self, bytes: &mut Vec<u8>) {
                $(self.$field.write(bytes);)*
            }
        }
    )*};
}

/// `std_msgs/String`, which has its own module because it clashes with the standard type.
pub mod text {
    use super::{Field, Header, Message, Reader, Result};

    messages! { std_msgs/String { data: std::string::String } }
}

messages! {
    builtin_interfaces/Time { sec: i32, nanosec: u32 }
    builtin_interfaces/Duration { sec: i32, nanosec: u32 }
    rosgraph_msgs/Clock { clock: Time }
    std_msgs/Header { stamp: Time, frame_id: String }
    std_msgs/Float32 { data: f32 }
    std_msgs/ColorRGBA { r: f32, g: f32, b: f32, a: f32 }

    geometry_msgs/Vector3 { x: f64, y: f64, z: f64 }
    geometry_msgs/Point { x: f64, y: f64, z: f64 }
    geometry_msgs/Point32 { x: f32, y: f32, z: f32 }
    geometry_msgs/Quaternion { x: f64, y: f64, z: f64, w: f64 = 1.0 }
    geometry_msgs/Pose { position: Point, orientation: Quaternion }
    geometry_msgs/PoseStamped { header: Header, pose: Pose }
    geometry_msgs/PoseWithCovariance { pose: Pose, covariance: [f64; 36] = [0.0; 36] }
    geometry_msgs/Twist { linear: Vector3, angular: Vector3 }
    geometry_msgs/TwistStamped { header: Header, twist: Twist }
    geometry_msgs/TwistWithCovariance { twist: Twist, covariance: [f64; 36] = [0.0; 36] }
    geometry_msgs/Transform { translation: Vector3, rotation: Quaternion }
    geometry_msgs/TransformStamped { header: Header, child_frame_id: String, transform: Transform }
    tf2_msgs/TFMessage { transforms: Vec<TransformStamped> }

    sensor_msgs/Image {
        header: Header, height: u32, width: u32, encoding: String, is_bigendian: u8, step: u32, data: Bytes
    }
    sensor_msgs/CompressedImage { header: Header, format: String, data: Bytes }
    sensor_msgs/RegionOfInterest { x_offset: u32, y_offset: u32, height: u32, width: u32, do_rectify: bool }
    sensor_msgs/CameraInfo {
        header: Header, height: u32, width: u32, distortion_model: String, d: Vec<f64>, k: [f64; 9], r: [f64; 9],
        p: [f64; 12], binning_x: u32, binning_y: u32, roi: RegionOfInterest
    }
    sensor_msgs/Imu {
        header: Header, orientation: Quaternion, orientation_covariance: [f64; 9], angular_velocity: Vector3,
        angular_velocity_covariance: [f64; 9], linear_acceleration: Vector3, linear_acceleration_covariance: [f64; 9]
    }
    sensor_msgs/LaserScan {
        header: Header, angle_min: f32, angle_max: f32, angle_increment: f32, time_increment: f32, scan_time: f32,
        range_min: f32, range_max: f32, ranges: Vec<f32>, intensities: Vec<f32>
    }

    ffmpeg_image_transport_msgs/FFMPEGPacket {
        header: Header, width: i32, height: i32, encoding: String, pts: u64, flags: u8, is_bigendian: bool, data: Bytes
    }
    foxglove_msgs/CompressedVideo { timestamp: Time, frame_id: String, data: Bytes, format: String }

    nav_msgs/Odometry { header: Header, child_frame_id: String, pose: PoseWithCovariance, twist: TwistWithCovariance }
    nav_msgs/Path { header: Header, poses: Vec<PoseStamped> }
    nav_msgs/MapMetaData { map_load_time: Time, resolution: f32, width: u32, height: u32, origin: Pose }
    nav_msgs/OccupancyGrid { header: Header, info: MapMetaData, data: Vec<i8> }

    diagnostic_msgs/KeyValue { key: String, value: String }
    diagnostic_msgs/DiagnosticStatus {
        level: u8, name: String, message: String, hardware_id: String, values: Vec<KeyValue>
    }
    diagnostic_msgs/DiagnosticArray { header: Header, status: Vec<DiagnosticStatus> }

    visualization_msgs/UVCoordinate { u: f32, v: f32 }
    visualization_msgs/MeshFile { filename: String, data: Bytes }
    visualization_msgs/Marker {
        header: Header, ns: String, id: i32, r#type: i32, action: i32, pose: Pose, scale: Vector3, color: ColorRGBA,
        lifetime: Duration, frame_locked: bool, points: Vec<Point>, colors: Vec<ColorRGBA>, texture_resource: String,
        texture: CompressedImage, uv_coordinates: Vec<UVCoordinate>, text: String, mesh_resource: String,
        mesh_file: MeshFile, mesh_use_embedded_materials: bool
    }
    visualization_msgs/MarkerArray { markers: Vec<Marker> }

    sightline/Horizon {
        header: Header, source: String, row: f64, tilt_deg: f64, line_confidence: f64, roll_deg: f64, pitch_deg: f64,
        confidence: f64, water_edge: Vec<Point32>, ms: f64
    }
    sightline/Obstacle {
        id: u32, r#box: [f64; 4], confidence: f64, bearing_deg: f64, bearing_sigma_deg: f64, range_m: f64,
        range_sigma_m: f64
    }
    sightline/Obstacles { header: Header, obstacles: Vec<Obstacle> }
    sightline/Track {
        id: u32, class_name: String, color: String, unobserved_s: f64, width_m: f64, height_m: f64, position: Point,
        position_covariance: [f64; 4], velocity: Vector3, velocity_covariance: [f64; 4], cpa_m: f64, tcpa_s: f64
    }
    sightline/Tracks { header: Header, tracks: Vec<Track> }
    sightline/Evidence {
        header: Header, follows_on: bool, confidence: f64, appearance: Vec<f32>, texture: [f32; 5], land_share: f64,
        floating_share: f64, tilt_deg: f64, shore_tilt_deg: f64, roll_rate_deg_s: f64
    }
    sightline/Complexity {
        header: Header, level: u8, value: f64, confidence: f64, clutter: f64, obstacles: f64, shake: f64, shadows: f64,
        weather: f64, features: [f32; 5], ms: f64
    }
    sightline/Object { id: u16, position: Point, size: Vector3, range_m: f64 }
    sightline/Objects { header: Header, objects: Vec<Object> }
    sightline/SceneChange { header: Header, appeared: bool, position: Point }
    sightline/PlannerStatus { header: Header, state: String, has_goal: bool }
}

impl Marker {
    pub const ARROW: i32 = 0;
    pub const CUBE: i32 = 1;
    pub const CYLINDER: i32 = 3;
    pub const LINE_LIST: i32 = 5;
    pub const TEXT_VIEW_FACING: i32 = 9;
    pub const DELETEALL: i32 = 3;
}
