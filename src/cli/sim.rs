//! `sightline sim`: writes a simulated dataset with its ground truth.

use std::fs::File;
use std::io::{LineWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::args::ConfigArgs;
use crate::config::ensure_within;
use crate::io::datasets::DatasetWriter;
use crate::io::formats::frame_truth::TRUTH_FILE;
use crate::io::formats::write_png;
use crate::io::recording::{DEFAULT_FPS, FPS_RANGE};
use crate::simulation::{DatasetGenerator, IndoorSimulator, MarineSimulator, SimulatedCamera};

const LABEL_DIRECTORY: &str = "parts";
const ATTITUDE_FILE: &str = "attitude.csv";

#[derive(Clone, Copy, ValueEnum)]
enum World {
    /// A sequence from a boat, with IMU samples, odometry, and ground-truth attitudes, objects and scans
    Sea,
    /// Images from random poses in one room, with ground-truth object labels
    Room,
}

#[derive(Args)]
pub struct Arguments {
    /// The simulator to run
    #[arg(long, default_value = "sea")]
    world: World,
    /// The output directory, which must be new or empty
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// The number of images
    #[arg(long = "frames", value_name = "N", default_value_t = 100)]
    frame_count: u32,
    /// The frame rate
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FPS)]
    fps: f64,
    #[command(flatten)]
    config: ConfigArgs,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    ensure_within("fps", arguments.fps, FPS_RANGE)?;
    match arguments.world {
        World::Sea => write_marine_dataset(arguments),
        World::Room => write_indoor_dataset(arguments),
    }
}

fn write_indoor_dataset(arguments: &Arguments) -> Result<()> {
    let simulator = IndoorSimulator::new(arguments.config.load_config("sim_node", Vec::new())?)?;
    let writer = create_writer(&simulator.camera, arguments)?;
    let label_directory = arguments.output_directory.join(LABEL_DIRECTORY);
    std::fs::create_dir(&label_directory)?;
    write_samples(simulator, writer, arguments, |name, labels| Ok(write_png(&label_directory.join(name), &labels)?))
}

fn write_marine_dataset(arguments: &Arguments) -> Result<()> {
    let simulator = MarineSimulator::new(arguments.config.load_config("sim", Vec::new())?)?;
    let writer = create_writer(&simulator.camera, arguments)?;
    let camera = simulator.camera.model;
    let center_column = f64::from(camera.size.0 - 1) / 2.0;
    let mut table = csv::Writer::from_path(arguments.output_directory.join(ATTITUDE_FILE))?;
    table.write_record(["name", "roll_deg", "pitch_deg", "horizon_row"])?;
    let mut truth_file = LineWriter::new(File::create(arguments.output_directory.join(TRUTH_FILE))?);
    write_samples(simulator, writer, arguments, |name, (attitude, truth)| {
        writeln!(truth_file, "{}", truth.format_line(name)?)?;
        let [roll_deg, pitch_deg] = [attitude.get_roll_rad(), attitude.get_pitch_rad()].map(f64::to_degrees);
        Ok(table.serialize((name, roll_deg, pitch_deg, attitude.compute_horizon_row(&camera, center_column)))?)
    })?;
    Ok(table.flush()?)
}

fn create_writer(camera: &SimulatedCamera, arguments: &Arguments) -> Result<DatasetWriter> {
    // A path such as `missing/../existing` cannot be checked for earlier files until every part of it exists.
    let directory = &arguments.output_directory;
    std::fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    Ok(DatasetWriter::create(directory, &camera.calibration)?)
}

/// `write_annotation` receives the file name of each image, and its annotation.
fn write_samples<S: DatasetGenerator>(
    mut simulator: S,
    mut writer: DatasetWriter,
    arguments: &Arguments,
    mut write_annotation: impl FnMut(&str, S::Annotation) -> Result<()>,
) -> Result<()> {
    for index in 0..arguments.frame_count {
        let name = format!("{index:05}.png");
        let sample = simulator.generate_sample(index, arguments.fps);
        sample.odometry.iter().try_for_each(|odometry| writer.write_odometry(odometry))?;
        writer.write_frame(&name, &sample.image, &sample.mask, &sample.imu_samples)?;
        write_annotation(&name, sample.annotation)?;
    }
    Ok(())
}
