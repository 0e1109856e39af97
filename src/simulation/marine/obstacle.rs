//! The obstacles on the simulated sea.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use fastrand::Rng;
use nalgebra::UnitComplex;

use crate::geometry::{Point2, Vector};
use crate::perception::detection::ObstacleClass;
use crate::random::sample_uniform;

const RED: [f32; 3] = [0.9, 0.2, 0.1];
/// Red, yellow, green, orange, white and black.
const BUOY_COLORS: [[f32; 3]; 6] = [RED, [0.95, 0.8, 0.1], [0.1, 0.55, 0.25], [0.95, 0.5, 0.1], [0.92; 3], [0.1; 3]];
const BUOY_HEIGHT_RATIO: f64 = 1.4;
const MIN_BUOY_RADIUS_M: f64 = 0.2;
const BUOY_RADIUS_SPREAD_M: f64 = 0.15;
const POST_RADII_M: [f64; 3] = [0.25, 0.25, 1.3];
/// The hull and the cabin of a boat: the offset toward the bow, the radii and the color.
const BOAT_PARTS: [(f64, [f64; 3], [f32; 3]); 2] =
    [(0.0, [2.8, 1.0, 0.7], WHITE_HULL), (0.5, [1.0, 0.6, 1.5], [0.2, 0.25, 0.4])];
const WHITE_HULL: [f32; 3] = [0.95; 3];
/// Half of all hulls are white, and the others dark blue or red.
const HULL_COLORS: [[f32; 3]; 4] = [WHITE_HULL, WHITE_HULL, [0.1, 0.15, 0.3], [0.6, 0.15, 0.1]];
/// Gives lengths from 3.4 to 5.6 m.
const BOAT_SCALES: Range<f64> = 0.6..1.0;
const ROCK_COLOR: [f32; 3] = [0.42, 0.38, 0.33];
/// Enough for an error below a millimeter on an ellipse whose axes differ tenfold.
const NEAREST_POINT_ITERATIONS: usize = 4;

/// A buoy, a post, land or a part of a boat: an ellipsoid whose lower half is under water.
#[derive(Clone, Debug)]
pub struct SimulatedObstacle {
    /// The parts of one object share it.
    pub id: u32,
    /// The class of the object.
    pub class: ObstacleClass,
    /// In the world frame.
    pub center_m: Vector,
    /// The rotation of the ellipsoid's axes about the vertical.
    pub heading: UnitComplex<f64>,
    /// In the world frame.
    pub velocity_m_s: Point2,
    /// The semi-axes.
    pub radii_m: Vector,
    /// Red, green and blue, from 0 to 1.
    pub color: [f32; 3],
}

impl SimulatedObstacle {
    /// Creates a round red buoy with the id 0.
    pub fn create_buoy(x_m: f64, y_m: f64, radius_m: f64) -> Self {
        Self {
            id: 0,
            class: ObstacleClass::Buoy,
            center_m: Vector::new(x_m, y_m, 0.0),
            heading: UnitComplex::identity(),
            velocity_m_s: Point2::zeros(),
            radii_m: Vector::new(1.0, 1.0, BUOY_HEIGHT_RATIO) * radius_m,
            color: RED,
        }
    }

    /// Creates an island with a rocky shore.
    pub fn create_land(position_m: Point2, radii_m: Vector) -> Self {
        let template = Self::create_buoy(position_m.x, position_m.y, 0.0);
        Self { class: ObstacleClass::Shore, radii_m, color: ROCK_COLOR, ..template }
    }

    /// Creates the hull and the cabin of a white boat that is 5.6 m long at a `scale` of 1.
    pub fn create_boat(position_m: Point2, heading_rad: f64, scale: f64) -> [Self; 2] {
        let heading = UnitComplex::new(heading_rad);
        BOAT_PARTS.map(|(offset_m, radii_m, color)| {
            let center_m = position_m + heading * Point2::x() * offset_m * scale;
            let template = Self::create_buoy(center_m.x, center_m.y, 0.0);
            Self { class: ObstacleClass::Boat, heading, radii_m: Vector::from(radii_m) * scale, color, ..template }
        })
    }

    pub(super) fn generate_boat(random: &mut Rng, position_m: Point2, heading_rad: f64) -> [Self; 2] {
        let [hull, cabin] = Self::create_boat(position_m, heading_rad, sample_uniform(random, BOAT_SCALES));
        [Self { color: HULL_COLORS[random.usize(..HULL_COLORS.len())], ..hull }, cabin]
    }

    pub(super) fn generate_buoy(random: &mut Rng, position_m: Point2) -> Self {
        let color = BUOY_COLORS[random.usize(..BUOY_COLORS.len())];
        let radius_m = MIN_BUOY_RADIUS_M + BUOY_RADIUS_SPREAD_M * random.f64();
        Self { color, ..Self::create_buoy(position_m.x, position_m.y, radius_m) }
    }

    pub(super) fn convert_to_post(self) -> Self {
        Self { class: ObstacleClass::Other, radii_m: POST_RADII_M.into(), ..self }
    }

    /// The obstacle after it has kept its velocity for `duration_s`.
    pub fn extrapolate(&self, duration_s: f64) -> Self {
        Self { center_m: self.center_m + self.velocity_m_s.push(0.0) * duration_s, ..*self }
    }

    /// The distance from `position_m` to the nearest point of the waterline; 0 inside it.
    pub fn compute_distance_m(&self, position_m: Point2) -> f64 {
        let radii_m = self.radii_m.xy();
        let point_m = self.heading.inverse_transform_vector(&(position_m - self.center_m.xy())).abs();
        if point_m.component_div(&radii_m).norm_squared() <= 1.0 {
            return 0.0;
        }
        // Each iteration replaces the ellipse by its circle of curvature at the current estimate.
        let focal_term_m2 = radii_m.x.powi(2) - radii_m.y.powi(2);
        let mut direction = Point2::repeat(FRAC_1_SQRT_2);
        for _ in 0..NEAREST_POINT_ITERATIONS {
            let cubes = Point2::new(direction.x.powi(3), -direction.y.powi(3));
            let curvature_center_m = (cubes * focal_term_m2).component_div(&radii_m);
            let curvature_radius_m = (direction.component_mul(&radii_m) - curvature_center_m).norm();
            let nearest_m = curvature_center_m + (point_m - curvature_center_m).normalize() * curvature_radius_m;
            direction = nearest_m.component_div(&radii_m).map(|value| value.clamp(0.0, 1.0)).normalize();
        }
        (point_m - direction.component_mul(&radii_m)).norm()
    }

    /// Half of the waterline's extent along a unit `direction`.
    pub(super) fn compute_half_extent_m(&self, direction: Point2) -> f64 {
        self.heading.inverse_transform_vector(&direction).component_mul(&self.radii_m.xy()).norm()
    }

    /// Returns the distance along a unit ray to the surface, and the normal there.
    #[inline]
    pub(super) fn intersect_ray(&self, origin_m: &Vector, ray: &Vector) -> Option<(f64, Vector)> {
        let offset_m = origin_m - self.center_m;
        let bounding_radius_m = self.radii_m.max();
        if offset_m.norm_squared() - offset_m.dot(ray).powi(2) > bounding_radius_m.powi(2) {
            return None;
        }
        // Scaling the axes makes the ellipsoid a unit sphere. A ray that misses it has a NaN distance.
        let rotate = |rotation: UnitComplex<f64>, vector: &Vector| (rotation * vector.xy()).push(vector.z);
        let scaled_origin = rotate(self.heading.inverse(), &offset_m).component_div(&self.radii_m);
        let scaled_ray = rotate(self.heading.inverse(), ray).component_div(&self.radii_m);
        let (a, half_b) = (scaled_ray.norm_squared(), scaled_origin.dot(&scaled_ray));
        let discriminant = half_b * half_b - a * (scaled_origin.norm_squared() - 1.0);
        let distance_m = (-half_b - discriminant.sqrt()) / a;
        let compute_normal = || (scaled_origin + scaled_ray * distance_m).component_div(&self.radii_m).normalize();
        (distance_m > 0.0).then(|| (distance_m, rotate(self.heading, &compute_normal())))
    }
}
