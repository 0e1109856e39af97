//! A spatial index that gives each ray only the obstacles near its bearing from the camera.

use super::SimulatedObstacle;
use crate::geometry::{Point2, Vector};

/// The sectors are 3.6 to 7.2 degrees wide, so that waves seldom deflect a reflected ray by more than one sector.
const SECTOR_COUNT: usize = 64;

/// The obstacles around one camera position.
pub struct BearingIndex<'a> {
    obstacles: Vec<&'a SimulatedObstacle>,
    /// For each sector, the obstacles that overlap it or one of its two neighbors.
    sectors: [Vec<&'a SimulatedObstacle>; SECTOR_COUNT],
}

impl<'a> BearingIndex<'a> {
    pub fn new(obstacles: Vec<&'a SimulatedObstacle>, camera_position_m: Point2) -> Self {
        let mut sectors = [const { Vec::new() }; SECTOR_COUNT];
        for &obstacle in &obstacles {
            let (first_sector, sector_count) = find_sector_span(obstacle, camera_position_m);
            for sector in (first_sector..).take(sector_count) {
                sectors[sector % SECTOR_COUNT].push(obstacle);
            }
        }
        Self { obstacles, sectors }
    }

    /// The obstacles that a ray from the camera can hit.
    #[inline]
    pub fn find_direct_candidates(&self, ray: &Vector) -> &[&'a SimulatedObstacle] {
        &self.sectors[compute_sector(ray.x, ray.y)]
    }

    /// The obstacles that the reflection of `ray` can hit. Seen from the camera, its points lie between both bearings.
    #[inline]
    pub fn find_reflected_candidates(&self, ray: &Vector, reflected_ray: &Vector) -> &[&'a SimulatedObstacle] {
        let sector = compute_sector(ray.x, ray.y);
        let is_adjacent = sector.abs_diff(compute_sector(reflected_ray.x, reflected_ray.y)) <= 1;
        if is_adjacent { &self.sectors[sector] } else { &self.obstacles }
    }
}

/// Returns the first sector and the number of sectors that list `obstacle`.
fn find_sector_span(obstacle: &SimulatedObstacle, camera_position_m: Point2) -> (usize, usize) {
    let offset_m = obstacle.center_m.xy() - camera_position_m;
    let half_angle_sine = obstacle.radii_m.xy().max() / offset_m.norm();
    if half_angle_sine >= 1.0 {
        return (0, SECTOR_COUNT);
    }
    let [first_sector, last_sector] = [-1.0, 1.0].map(|sign| {
        let bearing_rad = offset_m.y.atan2(offset_m.x) + sign * half_angle_sine.asin();
        compute_sector(bearing_rad.cos(), bearing_rad.sin())
    });
    let overlapped_count = (last_sector + SECTOR_COUNT - first_sector) % SECTOR_COUNT + 1;
    (first_sector + SECTOR_COUNT - 1, overlapped_count + 2)
}

/// Uses a pseudo-angle from 0 to 4, which increases with the bearing and is much faster than `atan2`.
#[inline]
fn compute_sector(x: f64, y: f64) -> usize {
    let lateral_ratio = y / (x.abs() + y.abs());
    let pseudo_angle = if x >= 0.0 { 1.0 + lateral_ratio } else { 3.0 - lateral_ratio };
    (pseudo_angle * (SECTOR_COUNT / 4) as f64) as u32 as usize % SECTOR_COUNT
}
