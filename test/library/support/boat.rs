//! Runs the marine processor on a simulated sequence with known ground truth.

use sightline::estimation::ImuSample;
use sightline::geometry::Vector;
use sightline::io::formats::read_file_bytes;
use sightline::perception::water::WATER;
use sightline::pipeline::marine::{HorizonConfig, HorizonProcessor, MarinePerceptionResult, WaterMethod};
use sightline::pipeline::{ImageHeader, Measurement, Processor, SensorBuffer};
use sightline::simulation::{MarineSimulator, MarineSimulatorConfig, SimulatedFrame};

/// The ground truth of a frame, and the processor's result.
pub type EvaluatedFrame = (SimulatedFrame, MarinePerceptionResult);

/// Maps each true sample to the one that the IMU reports.
pub type ImuModel = fn(ImuSample) -> ImuSample;

pub struct SimulatedBoat {
    pub simulator: MarineSimulator,
    pub processor: HorizonProcessor,
    /// `None` for a boat without an IMU.
    pub imu_model: Option<ImuModel>,
    pub fps: f64,
    /// Added to the position that odometry reports; `None` for a boat without odometry.
    pub odometry_offset_m: Option<Vector>,
    sensors: SensorBuffer,
    frame_count: u32,
}

impl SimulatedBoat {
    pub fn new(method: WaterMethod, simulator_config: MarineSimulatorConfig) -> Self {
        let camera_height_m = simulator_config.camera_height_m;
        let config = HorizonConfig { method, camera_height_m, ..HorizonConfig::default() };
        let simulator = MarineSimulator::new(simulator_config).unwrap();
        let mut sensors = SensorBuffer::default();
        sensors.push(Measurement::Calibration(simulator.camera.calibration.clone()));
        let processor = HorizonProcessor::create(&config, &read_file_bytes).unwrap();
        Self {
            simulator,
            processor,
            imu_model: Some(|sample| sample),
            fps: 25.0,
            odometry_offset_m: None,
            sensors,
            frame_count: 0,
        }
    }

    /// Renders the next frame, applies `modify_frame` to it, and processes it.
    pub fn process_modified_frame(&mut self, modify_frame: impl FnOnce(&mut SimulatedFrame)) -> EvaluatedFrame {
        let convert_to_time_s = |frame_index: u32| f64::from(frame_index) / self.fps;
        let time_s = convert_to_time_s(self.frame_count);
        let previous_time_s = self.frame_count.checked_sub(1).map(convert_to_time_s);
        if let Some(imu_model) = self.imu_model {
            for sample in self.simulator.sample_imu(previous_time_s, time_s) {
                self.sensors.push(Measurement::Imu(imu_model(sample), String::new()));
            }
        }
        if let Some(offset_m) = self.odometry_offset_m {
            let mut sample = self.simulator.sample_odometry(time_s);
            sample.world_from_base.translation.vector += offset_m;
            self.sensors.push(Measurement::Odometry(Box::new(sample)));
        }
        self.frame_count += 1;

        let mut truth = self.simulator.render_frame(time_s);
        modify_frame(&mut truth);
        let sensors = self.sensors.interpolate(&ImageHeader { stamp: truth.frame.stamp, ..ImageHeader::default() });
        let result = self.processor.process(&truth.frame, &sensors).unwrap();
        (truth, result)
    }

    pub fn process_frame(&mut self) -> EvaluatedFrame {
        self.process_modified_frame(|_| {})
    }

    pub fn process_frames(&mut self, frame_count: usize) -> Vec<EvaluatedFrame> {
        (0..frame_count).map(|_| self.process_frame()).collect()
    }
}

pub fn create_open_sea_config() -> MarineSimulatorConfig {
    MarineSimulatorConfig { width_px: 512, height_px: 384, coast: 0.0, floaters: 0, ..MarineSimulatorConfig::default() }
}

pub fn compute_water_iou((truth, result): &EvaluatedFrame) -> f64 {
    let (mut intersection_count, mut union_count) = (0, 0);
    for (&expected, &actual) in truth.mask.iter().zip(result.mask.iter()) {
        intersection_count += u32::from(expected == WATER && actual == WATER);
        union_count += u32::from(expected == WATER || actual == WATER);
    }
    f64::from(intersection_count) / f64::from(union_count)
}
