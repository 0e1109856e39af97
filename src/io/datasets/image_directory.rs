//! Directories of images, with their optional calibration, IMU data, odometry and labels.

use std::path::{Path, PathBuf};

use super::horizon_mask::read_mask_attitude;
use super::sequence::{ImageFile, Sequence};
use crate::io::formats::calibration::read_calibration;
use crate::io::formats::imu_csv::read_imu_log;
use crate::io::formats::odometry_csv::read_odometry_log;
use crate::io::formats::{IMAGE_DIRECTORY, IMAGE_EXTENSIONS, LabelDirectories};
use crate::io::paths::{get_file_name, get_stem, has_extension, is_hidden, read_entries};

pub const MASK_DIRECTORY: &str = "masks";
pub const HORIZON_DIRECTORY: &str = "imus";
pub const CALIBRATION_FILE: &str = "camera.yaml";
pub const IMU_FILE: &str = "imu.csv";
pub const ODOMETRY_FILE: &str = "odom.csv";
/// The words that replace `images` in the name of a directory of ground truth, by precedence.
const LABEL_WORDS: [&str; 4] = [MASK_DIRECTORY, "semantic_masks", "groundTruth", "ground_truth"];
const ANNOTATION_WORD: &str = "annotations";
/// Images with one horizon mask each are unrelated. At this rate, no attitude is applied to a neighboring image.
const HORIZON_MASK_FPS: f64 = 5.0;

/// Loads the images at `image_paths`, which are in one directory, such as MaSTr or a split of LaRS or BSDS.
///
/// The calibration and the sensors' files are taken from the first of `side_directories` that has them.
pub fn load_image_sequence(image_paths: &[PathBuf], side_directories: &[PathBuf]) -> Sequence {
    let find_file = |name| side_directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
    let mut sequence = Sequence::default();
    sequence.calibration = find_file(CALIBRATION_FILE).and_then(|path| sequence.record_error(read_calibration(&path)));
    sequence.imu_samples = find_file(IMU_FILE).map_or_default(|path| sequence.load_samples(&path, read_imu_log));
    sequence.odometry_samples =
        find_file(ODOMETRY_FILE).map_or_default(|path| sequence.load_samples(&path, read_odometry_log));
    let first_path = image_paths.first().and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
    let image_directory = first_path.parent().unwrap_or(&first_path);
    let labels = LabelDirectories::new(list_label_directories(image_directory), None);
    // A single file is read without the sensor data of its directory.
    let uses_horizon_masks = sequence.imu_samples.is_empty() && !side_directories.is_empty();
    let horizon_directory =
        get_sibling(image_directory, HORIZON_DIRECTORY).filter(|path| uses_horizon_masks && path.is_dir());
    sequence.fps = horizon_directory.is_some().then_some(HORIZON_MASK_FPS);
    for (path, frame_index) in image_paths.iter().zip(0..) {
        let name = get_file_name(path);
        let attitude = horizon_directory.as_ref().and_then(|directory| {
            let mask_path = directory.join(format!("{}.png", get_stem(&name)));
            sequence.record_error(read_mask_attitude(&mask_path, sequence.calibration.as_ref()))?
        });
        sequence.images.push(ImageFile {
            path: path.clone(),
            frame_index,
            attitude,
            labels: Some(labels.get_source(&name)),
        });
    }
    sequence
}

/// Whether `path` is a directory with image files, directly or in its image subdirectory.
pub fn contains_images(path: &Path) -> bool {
    let is_image = |path: &Path| has_extension(path, &IMAGE_EXTENSIONS) && !is_hidden(path);
    let entries = read_entries(path).unwrap_or_default();
    entries.iter().any(|(path, _)| is_image(path) || (is_image_directory(path) && contains_images(path)))
}

/// Whether a directory is named as the image part of a dataset: `images`, or like `MaSTr1325_images_512x384`.
pub fn is_image_directory(path: &Path) -> bool {
    path.ends_with(IMAGE_DIRECTORY) || get_file_name(path).contains("_images_")
}

/// Lists the directories that can hold files about the images in `image_directory`, by precedence.
pub fn list_side_directories(image_directory: &Path) -> impl Iterator<Item = &Path> {
    let dataset_directory = image_directory.parent().filter(|_| is_image_directory(image_directory));
    dataset_directory.into_iter().chain([image_directory])
}

/// Whether a directory is named as a part of a dataset whose images are labels, not camera images.
pub fn is_label_directory(path: &Path) -> bool {
    let name = get_file_name(path).to_ascii_lowercase().replace("ground_truth", "groundtruth");
    let is_label_word = |word: &str| {
        [MASK_DIRECTORY, HORIZON_DIRECTORY, "groundtruth"].contains(&word) || word.starts_with(ANNOTATION_WORD)
    };
    !name.contains(IMAGE_DIRECTORY) && name.split(['_', '-', ' ', '.']).any(is_label_word)
}

/// The path whose last component has `word` where that of `directory` has `images`.
fn get_sibling(directory: &Path, word: &str) -> Option<PathBuf> {
    let name = get_file_name(directory);
    name.contains(IMAGE_DIRECTORY).then(|| directory.with_file_name(name.replace(IMAGE_DIRECTORY, word)))
}

fn list_label_directories(image_directory: &Path) -> Vec<PathBuf> {
    let mut directories: Vec<PathBuf> =
        LABEL_WORDS.iter().filter_map(|word| get_sibling(image_directory, word)).collect();
    if let Some((parent, name)) = image_directory.parent().zip(image_directory.file_name()) {
        // LaRS has `<archive>_images/<split>/images` and `<archive>_annotations/<split>/semantic_masks`.
        let lars_archive = parent.parent().and_then(|archive| get_sibling(archive, ANNOTATION_WORD));
        directories.extend(
            lars_archive.zip(parent.file_name()).map(|(archive, split)| archive.join(split).join("semantic_masks")),
        );
        // BSDS has `images/<split>` and `groundTruth/<split>`.
        directories.extend(LABEL_WORDS.iter().filter_map(|word| Some(get_sibling(parent, word)?.join(name))));
    }
    directories
}
