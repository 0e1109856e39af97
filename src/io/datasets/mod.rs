//! Directories of images, and the directory layouts of maritime datasets.

mod horizon_mask;
mod image_directory;
mod modd;
mod modd2;
mod mods;
mod rectification;
mod sequence;
mod stereo;
mod stereo_sequence;
mod writer;

pub use self::image_directory::{
    contains_images, is_image_directory, is_label_directory, list_side_directories, load_image_sequence,
};
pub use self::modd::attach_modd_annotations;
pub use self::mods::{IGNORE_MASK_FILE, ModsIndexCache};
pub use self::sequence::Sequence;
pub use self::stereo::{is_right_image, parse_frame_number};
pub use self::stereo_sequence::{StereoSequence, is_frame_directory};
pub use self::writer::{DatasetError, DatasetWriter};
