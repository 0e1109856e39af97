//! Regions and floor, compared with the simulator's ground truth.

use std::collections::HashSet;

use fastrand::Rng;
use image::{GrayImage, RgbImage};
use sightline::geometry::{PlanarPose, Velocity};
use sightline::imgproc::{Frame, UNKNOWN, resize_image};
use sightline::io::formats::read_file_bytes;
use sightline::perception::scene::FLOOR;
use sightline::perception::scene::mfmk::{KernelType, MfmkConfig};
use sightline::pipeline::indoor::{SceneConfig, SceneMethod, SceneProcessor, SceneResult};
use sightline::pipeline::{Processor, SensorData};
use sightline::simulation::{IndoorSimulator, IndoorSimulatorConfig, Simulator};
use sightline::time::Stamp;

fn create_segmenter(config: SceneConfig) -> impl FnMut(&Frame) -> SceneResult {
    let mut processor = SceneProcessor::create(&config, &read_file_bytes).unwrap();
    move |frame| processor.process(frame, &SensorData::default()).unwrap()
}

fn create_simulator(seed: u64) -> IndoorSimulator {
    IndoorSimulator::new(IndoorSimulatorConfig { seed, ..IndoorSimulatorConfig::default() }).unwrap()
}

/// Counts the pixels that are floor in both masks, and those that are floor in either.
fn count_intersection_and_union(actual: &GrayImage, expected: &GrayImage) -> (usize, usize) {
    let pairs = actual.iter().zip(expected.iter()).map(|(&a, &b)| (a == FLOOR, b == FLOOR));
    (pairs.clone().filter(|&(a, b)| a && b).count(), pairs.filter(|&(a, b)| a || b).count())
}

#[test]
fn floor_is_segmented_in_rooms_and_not_on_a_wall_that_fills_the_view() {
    const ROOM_COUNT: u64 = 12;
    let mut segment_frame = create_segmenter(SceneConfig::default());
    let mut count_overlap = |simulator: &IndoorSimulator| {
        let view = simulator.render_view();
        (count_intersection_and_union(&segment_frame(&view.frame).floor, &view.get_floor_mask()), view.labels.len())
    };
    let (mut intersection_sum, mut union_sum, mut wall_error_fraction) = (0, 0, 0.0);
    for seed in 0..ROOM_COUNT {
        let ((intersection_count, union_count), _) = count_overlap(&create_simulator(seed));
        intersection_sum += intersection_count;
        union_sum += union_count;

        let config = IndoorSimulatorConfig { seed, head_pitch_deg: 10.0, ..IndoorSimulatorConfig::default() };
        let mut simulator = IndoorSimulator::new(config).unwrap();
        simulator.pose = PlanarPose::new([0.9, 0.7].into(), -2.2);
        let ((intersection_count, union_count), pixel_count) = count_overlap(&simulator);
        wall_error_fraction += (union_count - intersection_count) as f64 / pixel_count as f64 / ROOM_COUNT as f64;
    }
    let iou = intersection_sum as f64 / union_sum as f64;
    assert!(iou > 0.93, "the floor IoU is {iou}");
    assert!(wall_error_fraction < 0.03, "the error fraction in front of walls is {wall_error_fraction}");
}

#[test]
fn floor_region_keeps_its_id_while_the_robot_rotates() {
    let mut segment_frame = create_segmenter(SceneConfig::default());
    let mut simulator = create_simulator(0);
    let mut floor_ids = HashSet::new();
    for _ in 0..25 {
        let view = simulator.render_view();
        let result = segment_frame(&view.frame);
        assert_eq!(result.regions.iter().collect::<HashSet<_>>().len(), result.region_count);
        let mut floor_counts = vec![0; 1 << u16::BITS];
        for (&id, &class) in result.regions.iter().zip(view.get_floor_mask().iter()) {
            floor_counts[usize::from(id)] += u32::from(class == FLOOR);
        }
        floor_ids.insert((0..floor_counts.len()).max_by_key(|&id| floor_counts[id]));
        simulator.advance(Velocity { angular_rad_s: 0.5, ..Velocity::default() }, 0.04);
    }
    assert_eq!(floor_ids.len(), 1);
}

#[test]
fn every_kernel_separates_a_smooth_from_a_noisy_texture() {
    let is_smooth = |column: u32| column < 120;
    let mut rng = Rng::with_seed(1);
    let rgb = RgbImage::from_fn(240, 180, |column, row| {
        let (base, noise_range) = if is_smooth(column) { (100, 3) } else { (60, 100) };
        [base + row as u8 / 2 + rng.u8(..noise_range); 3].into()
    });
    let frame = Frame { stamp: Stamp(0), rgb };
    for kernel in [KernelType::Multiple, KernelType::Gaussian, KernelType::Wavelet, KernelType::OneFeature] {
        let mfmk = MfmkConfig { kernel, is_interval_type2: kernel != KernelType::Gaussian, cluster_count: 0 };
        let result =
            create_segmenter(SceneConfig { method: SceneMethod::Mfmk, mfmk, ..SceneConfig::default() })(&frame);
        let smooth_id = result.regions[(0, 0)];
        let pixels = result.regions.enumerate_pixels();
        let correct_count = pixels.filter(|&(column, _, &id)| (id == smooth_id) == is_smooth(column)).count();
        assert_eq!(result.region_count, 2, "{kernel:?}");
        assert!(correct_count > result.regions.len() * 95 / 100, "{kernel:?}: {correct_count} pixels are correct");
        assert!(result.floor.iter().all(|&class| class == UNKNOWN));
    }
}

#[test]
fn outputs_have_the_size_of_any_image_and_a_black_image_is_unknown() {
    let mut rng = Rng::with_seed(4);
    let mut sample_side_px = || 2f64.powf(11.0 * rng.f64()) as usize;
    let image = create_simulator(0).render_view().frame.rgb;
    for method in [SceneMethod::Learned, SceneMethod::Mfmk] {
        let mut segment_frame = create_segmenter(SceneConfig { method, ..SceneConfig::default() });
        for _ in 0..15 {
            let rgb = resize_image(&image, (sample_side_px(), sample_side_px())).into_owned();
            let expected_size = rgb.dimensions();
            let result = segment_frame(&Frame { stamp: Stamp(0), rgb });
            assert_eq!([result.floor.dimensions(), result.regions.dimensions()], [expected_size; 2]);
        }
        let result = segment_frame(&Frame { stamp: Stamp(0), rgb: RgbImage::new(64, 48) });
        assert_eq!(result.region_count, 0);
        assert!(result.free_floor.iter().all(|&class| class == UNKNOWN));
    }
}

#[test]
fn steep_view_of_an_empty_floor_is_not_classified_as_upside_down() {
    let frame = create_simulator(2033).render_view().frame;
    assert_eq!(create_segmenter(SceneConfig::default())(&frame).quality_error, None);
}
