//! Calibration, sensor, image and label files.

pub mod box_labels;
pub mod calibration;
mod complexity_labels;
mod csv_table;
mod error;
mod file;
pub mod frame_truth;
mod ground_truth;
pub mod imu_csv;
mod labels;
pub mod mat;
mod mat_annotations;
mod multi_frame;
pub mod odometry_csv;
pub mod result_files;
pub mod sensor_log;

pub use self::complexity_labels::{ComplexityLabel, ComplexityLabels, LabelMatchError};
pub use self::error::{FileError, FormatError};
pub use self::file::{parse_file, parse_text_file, read_file_bytes, read_mask, write_png};
pub use self::ground_truth::{GroundTruth, WaterAnnotation};
pub use self::labels::{LabelDirectories, LabelSource};
pub use self::mat_annotations::ModdAnnotations;
pub use self::multi_frame::{FrameStream, split_frames};

/// The subdirectory that holds the images of a dataset.
pub const IMAGE_DIRECTORY: &str = "images";
/// The extensions of the image files that can be decoded.
pub const IMAGE_EXTENSIONS: [&str; 15] =
    ["jpg", "jpeg", "jpe", "jfif", "png", "apng", "bmp", "gif", "tif", "tiff", "webp", "pbm", "pgm", "pnm", "ppm"];
/// The width and height of the stereo images of MODD2 and MODS.
pub const STEREO_IMAGE_SIZE: (u32, u32) = (1278, 958);
