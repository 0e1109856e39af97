//! The ground truth of the sea simulator, against closed-form geometry and the rendered masks.

use sightline::geometry::Point2;
use sightline::io::formats::frame_truth::TrueScan;
use sightline::perception::detection::ObstacleClass;
use sightline::perception::water::OBSTACLE;
use sightline::simulation::{MarineSimulator, MarineSimulatorConfig, SimulatedObstacle};

use crate::support::assert_near;
use crate::support::boat::create_open_sea_config;

fn get_beam(scan: &TrueScan, bearing_deg: f64) -> (Option<f64>, bool) {
    let index = ((bearing_deg.to_radians() - scan.first_bearing_rad) / scan.spacing_rad).round() as usize;
    (scan.ranges_m[index], scan.in_view[index])
}

#[test]
fn buoy_has_its_closed_form_ranges_and_the_box_of_its_mask() {
    let mut simulator = MarineSimulator::new(create_open_sea_config()).unwrap();
    // After 2 s at 1.5 m/s, the buoy's center is 10 m away on a bearing of 20 degrees.
    let bearing_rad = 20f64.to_radians();
    simulator.obstacles =
        vec![SimulatedObstacle::create_buoy(3.0 + 10.0 * bearing_rad.cos(), 10.0 * bearing_rad.sin(), 0.5)];
    let truth = simulator.compute_truth(2.0);
    let [object] = truth.objects.as_slice() else { panic!("{:?}", truth.objects) };
    assert_eq!((object.range_m, object.bearing_deg, object.visible_fraction), (9.5, 20.0, 1.0));
    assert_eq!((object.velocity_m_s, object.relative_velocity_m_s), ([0.0; 2], [-1.5, 0.0]));

    let mask = simulator.render_frame(2.0).mask;
    let pixels = mask.enumerate_pixels().filter(|(_, _, label)| label[0] == OBSTACLE);
    let (xs, ys): (Vec<u32>, Vec<u32>) = pixels.map(|(x, y, _)| (x, y)).unzip();
    let [(left, right), (top, bottom)] =
        [xs, ys].map(|values| (*values.iter().min().unwrap(), *values.iter().max().unwrap()));
    assert_eq!(object.box_px, [left, top, right - left + 1, bottom - top + 1].map(f64::from));

    let (sine, cosine) = 2f64.to_radians().sin_cos();
    assert_near(get_beam(&truth.scan, 22.0).0.unwrap(), 10.0 * cosine - (0.25 - 100.0 * sine * sine).sqrt(), 1e-3);
    let beams = [20.0, 23.0, -20.0, 37.5].map(|bearing_deg| get_beam(&truth.scan, bearing_deg));
    assert_eq!(beams, [(Some(9.5), true), (None, true), (None, true), (None, false)]);
}

#[test]
fn visible_fraction_excludes_hidden_parts_and_those_outside_the_image() {
    let config = MarineSimulatorConfig { roll_deg: 0.0, pitch_deg: 0.0, ..create_open_sea_config() };
    let mut simulator = MarineSimulator::new(config).unwrap();
    let buoys = [(1, 10.0, 0.0, 1.0), (2, 20.0, 0.0, 0.3), (3, 20.0, 20.0 * 35f64.to_radians().tan(), 0.3)];
    simulator.obstacles = buoys
        .map(|(id, x_m, y_m, radius_m)| SimulatedObstacle { id, ..SimulatedObstacle::create_buoy(x_m, y_m, radius_m) })
        .into();
    let objects = simulator.compute_truth(0.0).objects;
    assert_eq!(objects.iter().map(|object| object.id).collect::<Vec<_>>(), [1, 3]);
    assert_near(objects[0].visible_fraction, 1.0, 0.0);
    assert_near(objects[1].visible_fraction, 0.5, 0.05);
}

#[test]
fn boat_crosses_at_the_configured_distance_and_speed() {
    for speed_m_s in [0.0, 2.0] {
        let config = MarineSimulatorConfig {
            speed_m_s,
            crossing_boat_count: 1,
            crossing_speed_m_s: 1.2,
            ..create_open_sea_config()
        };
        let simulator = MarineSimulator::new(config).unwrap();
        let [crossing, later] = [5.0, 6.0].map(|time_s| simulator.compute_truth(time_s).objects.remove(0));
        // The hull is 2 m wide.
        assert_eq!((crossing.class_name, crossing.range_m, crossing.bearing_deg), (ObstacleClass::Boat, 14.0, 0.0));
        assert_eq!(crossing.velocity_m_s, [0.0, 1.2]);
        assert_eq!(Point2::from(later.position_m) - Point2::from(crossing.position_m), Point2::new(0.0, 1.2));
    }
}

#[test]
fn foam_is_short_lived_and_is_water_in_the_mask() {
    let render_frame = |foam, time_s| {
        let still = MarineSimulatorConfig { speed_m_s: 0.0, roll_deg: 0.0, pitch_deg: 0.0, ..create_open_sea_config() };
        let config = MarineSimulatorConfig { foam, width_px: 160, height_px: 120, camera_height_m: 4.0, ..still };
        MarineSimulator::new(config).unwrap().render_frame(time_s)
    };
    let [first, next, late] = [1.0, 1.04, 5.0].map(|time_s| {
        let (clear, foamy) = (render_frame(0.0, time_s), render_frame(1.0, time_s));
        assert_eq!(clear.mask, foamy.mask);
        let pairs = clear.frame.rgb.pixels().zip(foamy.frame.rgb.pixels());
        pairs.map(|(clear, foamy)| foamy[0].saturating_sub(clear[0]) > 40).collect::<Vec<_>>()
    });
    let count_common = |other: &[bool]| first.iter().zip(other).filter(|&(&a, &b)| a && b).count() as f64;
    assert!(count_common(&first) > 50.0);
    assert!(count_common(&next) > 0.6 * count_common(&first));
    assert!(count_common(&late) < 0.3 * count_common(&first));
}
