//! Image files from one run of one camera, as a stream of events.

use std::path::{Path, PathBuf};
use std::vec;

use bytes::Bytes;

use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{Attitude, Calibration, Rotation, Vector};
use crate::io::events::{DEFAULT_FPS, ImageRecord, ReadError, Recording, RecordingEvent};
use crate::io::formats::sensor_log::SensorLog;
use crate::io::formats::{FileError, FrameStream, LabelSource, read_file_bytes, split_frames};
use crate::io::messages::types::CompressedImage;
use crate::io::messages::{
    CAMERA_FRAME, IMU_FRAME, ImageMessage, SensorMessage, create_header, create_imu, create_odometry,
};
use crate::io::paths::{get_file_name, get_stem};
use crate::pipeline::SensorSet;
use crate::time::Stamp;

pub struct ImageFile {
    pub path: PathBuf,
    /// The number of frame periods since the first image of the sequence, if each file holds one frame.
    pub frame_index: u64,
    /// The camera's attitude, if the dataset has one for each image.
    pub attitude: Option<Attitude>,
    pub labels: Option<LabelSource>,
}

/// The image files of one camera run, with their sensor data.
#[derive(Default)]
pub struct Sequence {
    /// The frame rate, if the dataset defines one.
    pub(super) fps: Option<f64>,
    pub(super) images: Vec<ImageFile>,
    pub(super) calibration: Option<Calibration>,
    pub(super) imu_samples: Vec<ImuSample>,
    pub(super) odometry_samples: Vec<OdometrySample>,
    pub(super) notices: Vec<String>,
    pub(super) errors: Vec<FileError>,
}

impl Sequence {
    /// Keeps the error of `result` for the event stream, so that the rest of the sequence is still read.
    pub(super) fn record_error<T>(&mut self, result: Result<T, FileError>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// Reads a sensor's file with `read_log`, and keeps its errors.
    pub(super) fn load_samples<T>(
        &mut self,
        path: &Path,
        read_log: fn(&Path) -> Result<SensorLog<T>, FileError>,
    ) -> Vec<T> {
        let Some(log) = self.record_error(read_log(path)) else { return Vec::new() };
        if log.samples.is_empty() {
            self.notices.push(format!("{} has no valid sample", get_file_name(path)));
        }
        self.errors.extend(log.line_errors);
        log.samples
    }

    /// Plays the sequence, with stamps from 0. `fps` overrides its frame rate.
    pub fn into_recording(mut self, fps: Option<f64>) -> Recording {
        let fps = fps.or(self.fps).unwrap_or(DEFAULT_FPS);
        if self.imu_samples.is_empty() {
            self.imu_samples = self.images.iter().filter_map(|image| image.create_imu_sample(fps)).collect();
        }
        let sensors = SensorSet {
            imu: !self.imu_samples.is_empty(),
            calibration: self.calibration.is_some(),
            odometry: !self.odometry_samples.is_empty(),
            ..SensorSet::default()
        };
        let image_names = self.images.iter().map(|image| get_file_name(&image.path)).collect();
        let errors = self.errors.into_iter().map(|error| RecordingEvent::Corrupt(ReadError::new(error)));
        let calibration = self.calibration.map(SensorMessage::Calibration);
        let calibration = calibration.map(|message| RecordingEvent::Sensor(Stamp(0), message));
        let images = ImageReader { files: self.images.into_iter(), fps, extra_frame_count: 0, open_file: None };
        let imu_messages = self.imu_samples.into_iter().map(create_imu_message);
        let odometry_messages = self.odometry_samples.into_iter().map(create_odometry_message);
        let merged = merge_by_stamp(merge_by_stamp(images, imu_messages), odometry_messages);
        let events = errors.chain(calibration).chain(merged.map(|(_, event)| event));
        Recording { sensors, image_names, notices: self.notices, events: Box::new(events) }
    }
}

/// Inserts each of one sensor's `messages` before the first of `events` that is not earlier.
fn merge_by_stamp(
    events: impl Iterator<Item = (Stamp, RecordingEvent)>,
    messages: impl Iterator<Item = (Stamp, SensorMessage)>,
) -> impl Iterator<Item = (Stamp, RecordingEvent)> {
    let mut events = events.peekable();
    let mut sensor_events = messages.map(|(stamp, message)| (stamp, RecordingEvent::Sensor(stamp, message))).peekable();
    // The first message precedes all images, so that a sensor on another clock is reported as such.
    let first_event = sensor_events.next().map(|(_, event)| (Stamp(i64::MIN), event));
    first_event.into_iter().chain(std::iter::from_fn(move || {
        let is_due = |(stamp, _): &(Stamp, _)| events.peek().is_none_or(|(next_stamp, _)| stamp <= next_stamp);
        sensor_events.next_if(is_due).or_else(|| events.next())
    }))
}

fn create_imu_message(sample: ImuSample) -> (Stamp, SensorMessage) {
    (sample.stamp, SensorMessage::Imu(create_imu(&sample, IMU_FRAME).into()))
}

fn create_odometry_message(sample: OdometrySample) -> (Stamp, SensorMessage) {
    (sample.stamp, SensorMessage::Odometry(create_odometry(&sample).into()))
}

/// Reads the files on demand, and yields each frame's event with its stamp.
struct ImageReader {
    files: vec::IntoIter<ImageFile>,
    fps: f64,
    /// The frames so far beyond the first of each file. They delay all later files.
    extra_frame_count: u64,
    open_file: Option<MultiFrameFile>,
}

struct MultiFrameFile {
    file: ImageFile,
    frames: FrameStream,
    next_index: u64,
}

impl Iterator for ImageReader {
    type Item = (Stamp, RecordingEvent);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(item) = self.read_open_file() {
                return Some(item);
            }
            let file = self.files.next()?;
            let stamp = compute_stamp(file.frame_index + self.extra_frame_count, self.fps);
            let data = match read_file_bytes(&file.path) {
                Ok(bytes) => Bytes::from(bytes),
                Err(error) => return Some((stamp, create_skip_event(FileError::with_read_path(file.path)(error)))),
            };
            let Some(frames) = split_frames(&data) else {
                let record = create_record(get_file_name(&file.path), stamp, data);
                let record = ImageRecord { path: Some(file.path), labels: file.labels, ..record };
                return Some((stamp, RecordingEvent::Image(record)));
            };
            self.open_file = Some(MultiFrameFile { file, frames, next_index: 0 });
        }
    }
}

impl ImageReader {
    fn read_open_file(&mut self) -> Option<(Stamp, RecordingEvent)> {
        let mut open_file = self.open_file.take()?;
        let frame = open_file.frames.next()?;
        let MultiFrameFile { file, next_index, .. } = &mut open_file;
        self.extra_frame_count += u64::from(*next_index > 0);
        let stamp = compute_stamp(file.frame_index + self.extra_frame_count, self.fps);
        let name = format!("{}_{next_index:06}", get_stem(&get_file_name(&file.path)));
        *next_index += 1;
        let event = match frame {
            Ok(png) => RecordingEvent::Image(create_record(name, stamp, png.into())),
            Err(error) => create_skip_event(FileError::with_read_path(&file.path)(error)),
        };
        self.open_file = Some(open_file);
        Some((stamp, event))
    }
}

fn compute_stamp(frame_index: u64, fps: f64) -> Stamp {
    Stamp::from_seconds(frame_index as f64 / fps)
}

fn create_record(name: String, stamp: Stamp, data: Bytes) -> ImageRecord {
    let message = CompressedImage { header: create_header(stamp, CAMERA_FRAME), format: String::new(), data };
    ImageRecord::new(name, stamp, ImageMessage::Compressed(message))
}

fn create_skip_event(error: FileError) -> RecordingEvent {
    RecordingEvent::Skipped(ReadError::new(error))
}

impl ImageFile {
    /// Creates the sample of an IMU whose axes are the camera's body axes.
    fn create_imu_sample(&self, fps: f64) -> Option<ImuSample> {
        let attitude = self.attitude?;
        let orientation = Rotation::from_euler_angles(attitude.get_roll_rad(), attitude.get_pitch_rad(), 0.0);
        Some(ImuSample {
            stamp: compute_stamp(self.frame_index, fps),
            orientation: orientation.coords.into(),
            angular_velocity: Vector::zeros(),
            acceleration: Vector::zeros(),
        })
    }
}
