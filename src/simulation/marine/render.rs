//! Traces rays through the simulated sea: waves, foam, reflections, clouds, a coast and fog.
//!
//! The unnamed factors in the shading functions are the frequencies and contrasts of procedural textures. They affect
//! only the appearance, not the ground truth.

use fastrand::Rng;

use super::SimulatedObstacle;
use super::bearing_index::BearingIndex;
use super::foam::Foam;
use crate::geometry::{Point2, Vector};
use crate::perception::detection::ObstacleClass;
use crate::perception::water::{OBSTACLE, SKY, WATER};
use crate::simulation::Color;
use crate::simulation::noise::Noise;

/// The coast is a cylinder around the camera, beyond the range of any scan.
const COAST_DISTANCE_M: f64 = 600.0;
/// No hill reaches this sine of the elevation.
const MAX_COAST_ELEVATION: f64 = 0.2;
/// The bearings over which the coast fraction is measured, which are about those of the default camera.
const COAST_HALF_WIDTH_RAD: f64 = 0.6;
const MAX_HOUSE_ALTITUDE_M: f64 = 14.0;
const ROCK_HEIGHT_M: f64 = 0.6;
const HOUSE_COLOR: [f32; 3] = [0.8, 0.74, 0.66];
/// Fog is a layer of this depth, so the sky overhead is the last part to disappear.
const FOG_DEPTH_M: f64 = 100.0;
/// Visibility is the distance at which the contrast has fallen to 5 %, which is exp(-3).
const OPTICAL_DEPTH_AT_VISIBILITY: f64 = 3.0;
/// The curvature of the sea ends the view at about this distance.
const MAX_VIEW_DISTANCE_M: f64 = 3000.0;
/// Behind the boat, on the left.
const SUN_DIRECTION: Vector = Vector::new(-0.6, 0.4, 0.7);
const AMBIENT_LIGHT: f64 = 0.6;
const DIRECT_LIGHT: f64 = 0.4;
/// From ripples to swell.
const WAVELENGTHS_M: [f64; 5] = [0.11, 0.3, 0.8, 2.2, SWELL_WAVELENGTH_M];
const SWELL_WAVELENGTH_M: f64 = 6.0;
const FOAM_COLOR: [f32; 3] = [0.93, 0.95, 0.96];
/// The standard deviations of one wavelength's slope along x and y.
const WAVE_SLOPES: [f32; 2] = [0.045, 0.03];
/// At a grazing angle only the wave faces that lean toward the camera are visible. This is their mean slope.
const MAX_VISIBLE_SLOPE_BIAS: f64 = 0.16;

/// The colors, the sea state and the cloud cover of one simulation.
#[derive(Clone, Copy)]
pub struct Appearance {
    haze_color: Color,
    zenith_color: Color,
    water_color: Color,
    tree_color: Color,
    wave_steepness: f32,
    /// The noise value above which the sky is cloudy.
    cloud_threshold: f32,
    hill_height_m: f64,
}

impl Appearance {
    pub fn generate(random: &mut Rng) -> Self {
        let mut sample_color =
            |common: [f32; 3], rare: [f32; 3]| Color::from(common).lerp(&rare.into(), random.f32().powi(2));
        Self {
            haze_color: sample_color([0.78, 0.83, 0.87], [0.9, 0.85, 0.78]),
            zenith_color: sample_color([0.33, 0.53, 0.85], [0.66, 0.69, 0.73]),
            water_color: sample_color([0.05, 0.17, 0.27], [0.2, 0.28, 0.17]),
            tree_color: sample_color([0.22, 0.31, 0.2], [0.45, 0.42, 0.35]),
            wave_steepness: 0.35 + 0.85 * random.f32(),
            cloud_threshold: 2.0 * random.f32() - 0.5,
            hill_height_m: 15.0 + 55.0 * random.f64(),
        }
    }
}

/// The world at one instant, from one camera position.
pub struct Renderer<'a> {
    pub noise: &'a Noise,
    pub appearance: Appearance,
    pub obstacles: BearingIndex<'a>,
    pub foam: Foam<'a>,
    pub camera_position_m: Vector,
    pub time_s: f64,
    pub pixel_angle_rad: f64,
    pub visibility_m: f64,
    /// The fraction of the view ahead that the coast fills, from the left.
    pub coast_fraction: f64,
}

impl Renderer<'_> {
    /// Returns the color and the true class along a unit ray.
    pub fn trace_ray(&self, ray: &Vector) -> (Color, u8) {
        let water_distance_m = if ray.z < 0.0 { self.camera_position_m.z / -ray.z } else { f64::INFINITY };
        let obstacle_hit =
            self.trace_obstacles(self.obstacles.find_direct_candidates(ray), &self.camera_position_m, ray);
        let (color, class, distance_m) = match obstacle_hit {
            Some((color, distance_m)) if distance_m < water_distance_m => (color, OBSTACLE, distance_m),
            _ if ray.z < 0.0 => (self.shade_water(ray, water_distance_m), WATER, water_distance_m),
            _ => (self.shade_sky(ray), SKY, FOG_DEPTH_M / ray.z.max(1e-9)),
        };
        let optical_depth = OPTICAL_DEPTH_AT_VISIBILITY * distance_m.min(MAX_VIEW_DISTANCE_M) / self.visibility_m;
        let transmittance = (-optical_depth).exp() as f32;
        (self.appearance.haze_color.lerp(&color, transmittance), class)
    }

    /// Returns the color and the distance of the nearest obstacle, or of the coast.
    fn trace_obstacles(
        &self,
        candidates: &[&SimulatedObstacle],
        origin_m: &Vector,
        ray: &Vector,
    ) -> Option<(Color, f64)> {
        let hits = candidates.iter().filter_map(|obstacle| {
            let (distance_m, normal) = obstacle.intersect_ray(origin_m, ray)?;
            Some((distance_m, normal, obstacle))
        });
        let Some((distance_m, normal, obstacle)) = hits.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return self.trace_coast(origin_m, ray).map(|color| (color, COAST_DISTANCE_M));
        };
        let light = AMBIENT_LIGHT + DIRECT_LIGHT * normal.dot(&SUN_DIRECTION).max(0.0);
        let color = match obstacle.class {
            ObstacleClass::Shore => self.shade_land(obstacle.color.into(), &(origin_m + ray * distance_m)),
            _ => obstacle.color.into(),
        };
        Some((color * light as f32, distance_m))
    }

    /// Near land has rocks at the waterline and vegetation above them.
    fn shade_land(&self, rock_color: Color, position_m: &Vector) -> Color {
        let texture =
            self.noise.sample_fractal(position_m.x + 0.7 * position_m.y, 2.0 * position_m.z + 0.3 * position_m.y);
        let is_rock = position_m.z < ROCK_HEIGHT_M * (1.0 + 0.4 * f64::from(texture));
        (if is_rock { rock_color } else { self.appearance.tree_color }) * (1.0 + 0.25 * texture)
    }

    fn trace_coast(&self, origin_m: &Vector, ray: &Vector) -> Option<Color> {
        if self.coast_fraction == 0.0 || ray.z > MAX_COAST_ELEVATION {
            return None;
        }
        let bearing_rad = ray.y.atan2(ray.x);
        let inland_rad = bearing_rad - COAST_HALF_WIDTH_RAD + 2.0 * COAST_HALF_WIDTH_RAD * self.coast_fraction;
        let taper = if self.coast_fraction < 1.0 { (inland_rad * 5.0).clamp(0.0, 1.0) } else { 1.0 };
        let relief =
            self.noise.sample_fractal(3.0 * bearing_rad, 0.0) + 0.1 * self.noise.sample_value(120.0 * bearing_rad, 7.0);
        let ridge_height_m = taper * self.appearance.hill_height_m * (1.0 + 0.22 * f64::from(relief));
        let altitude_m = origin_m.z + ray.z * COAST_DISTANCE_M;
        (taper > 0.0 && altitude_m < ridge_height_m).then(|| self.shade_coast(bearing_rad, altitude_m))
    }

    fn shade_coast(&self, bearing_rad: f64, altitude_m: f64) -> Color {
        let (u, v) = (70.0 * bearing_rad, altitude_m / 5.0);
        let is_house = altitude_m < MAX_HOUSE_ALTITUDE_M
            && self.noise.sample_value((2.0 * u).floor() * 1.7, (2.0 * v).floor() * 1.3) > 1.2;
        if is_house {
            return HOUSE_COLOR.into();
        }
        self.appearance.tree_color * (1.0 + 0.25 * self.noise.sample_fractal(u, v))
    }

    fn shade_sky(&self, ray: &Vector) -> Color {
        let Appearance { haze_color, zenith_color, cloud_threshold, .. } = self.appearance;
        let elevation = ray.z as f32;
        let clear_color = haze_color.lerp(&zenith_color, (elevation * 2.2).min(1.0).sqrt());
        let layer_distance = 0.8 / (ray.z + 0.12);
        let density = self.noise.sample_fractal(ray.x * layer_distance + 0.01 * self.time_s, ray.y * layer_distance);
        let cloud_color = Color::repeat(0.97 - 0.06 * density);
        let opacity = ((density - cloud_threshold) * 0.8).clamp(0.0, 1.0) * (elevation * 8.0).min(1.0);
        clear_color.lerp(&cloud_color, opacity)
    }

    fn shade_water(&self, ray: &Vector, distance_m: f64) -> Color {
        let position_m = self.camera_position_m + ray * distance_m;
        let range_m = (position_m - self.camera_position_m).xy().norm();
        let [slope_x, slope_y] = self.compute_wave_slopes(&position_m, distance_m * self.pixel_angle_rad / -ray.z);
        let slope_bias = MAX_VISIBLE_SLOPE_BIAS * range_m / (range_m + 6.0 * self.camera_position_m.z);
        let normal = Vector::new(slope_x - slope_bias * ray.x, slope_y - slope_bias * ray.y, 1.0).normalize();

        let incidence_cosine = (-ray.dot(&normal)).max(0.02);
        let mut reflected_ray = ray + normal * 2.0 * incidence_cosine;
        reflected_ray.z = reflected_ray.z.abs();
        let candidates = self.obstacles.find_reflected_candidates(ray, &reflected_ray);
        let reflected_hit = self.trace_obstacles(candidates, &position_m, &reflected_ray);
        let reflected_color = reflected_hit.map_or_else(|| self.shade_sky(&reflected_ray), |(color, _)| color);
        // After Schlick's approximation of the Fresnel equations.
        let reflectance = 0.06 + 0.94 * (1.0 - incidence_cosine as f32).powi(4);
        let color = self.appearance.water_color.lerp(&reflected_color, reflectance);
        let swell_offset_m = Point2::x() * compute_phase_speed_m_s(SWELL_WAVELENGTH_M) * self.time_s;
        color.lerp(&FOAM_COLOR.into(), self.foam.compute_opacity(position_m.xy() + swell_offset_m))
    }

    /// `pixel_footprint_m` is the length of water that one pixel covers.
    fn compute_wave_slopes(&self, position_m: &Vector, pixel_footprint_m: f64) -> [f64; 2] {
        let mut slopes = [0.0f32; 2];
        for wavelength_m in WAVELENGTHS_M {
            // Waves rise above the plane, so they remain visible until they are much smaller than the footprint.
            let visibility = (1.5 - 0.3 * pixel_footprint_m / wavelength_m).clamp(0.0, 1.0) as f32;
            let amplitude = self.appearance.wave_steepness * visibility;
            if amplitude > 0.0 {
                let u = (position_m.x + compute_phase_speed_m_s(wavelength_m) * self.time_s) / wavelength_m;
                let v = 0.7 * position_m.y / wavelength_m + 0.2 * u;
                slopes[0] += WAVE_SLOPES[0] * amplitude * self.noise.sample_value(u, v);
                slopes[1] += WAVE_SLOPES[1] * amplitude * self.noise.sample_value(u + 7.3, v + 3.1);
            }
        }
        slopes.map(f64::from)
    }
}

/// The waves travel against the x axis.
fn compute_phase_speed_m_s(wavelength_m: f64) -> f64 {
    0.4 * wavelength_m.sqrt()
}
