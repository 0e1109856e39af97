//! Associates each frame's obstacles with tracks, and reports those that are confirmed.

use super::create_forward_transform;
use super::frame::TrackingFrame;
use super::track::{Track, TrackedObject};
use crate::estimation::FrameMotion;
use crate::geometry::Pixel;
use crate::imgproc::{ImageMotion, Thumbnail};
use crate::perception::detection::{BoundingBox, Obstacle};
use crate::time::Stamp;

/// A flash or a splash causes a scene cut, so this many scenes are kept in case one of them resumes.
const MAX_SCENE_COUNT: usize = 4;
/// A scene resumes below this mean residual after alignment, which is the threshold of a scene cut.
const MAX_SAME_SCENE_RESIDUAL: f32 = 0.3;
/// A scene that has had this many continuous frames remains a video through as many others.
const MIN_VIDEO_FRAME_COUNT: u8 = 3;
/// Bounds the cost of association when glitter fragments the mask. The tracks that were observed last are kept.
const MAX_TRACK_COUNT: usize = 300;
/// An object that hides another one seldom has so similar a box.
const MIN_DUPLICATE_IOU: f32 = 0.45;
/// The water at an object that is briefly missed stays unknown for this long.
const MAX_COASTING_S: f64 = 0.5;

/// The result of tracking for one frame.
#[derive(Default)]
pub struct TrackingResult {
    /// The confirmed obstacles in the frame, in the order of the input. A separate image confirms all of its own.
    pub obstacles: Vec<Obstacle>,
    /// These, and the confirmed objects that are hidden or out of view.
    pub objects: Vec<TrackedObject>,
    /// The obstacles in the frame that are not confirmed. Their id is 0.
    pub tentative_obstacles: Vec<Obstacle>,
    /// The predicted boxes of the confirmed objects that the frame has just missed.
    pub missed_bounds: Vec<BoundingBox>,
}

/// Tracks obstacles across frames. An id is assigned on confirmation, and is never reused.
#[derive(Default)]
pub struct Tracker {
    /// The scene of the latest frame is last.
    scenes: Vec<Scene>,
    last_id: u32,
}

impl Tracker {
    /// Processes the obstacles of a valid frame. One that matches no track and fails `can_start_track` is ignored.
    pub fn update(
        &mut self,
        obstacles: Vec<Obstacle>,
        frame: &TrackingFrame,
        can_start_track: impl Fn(&Obstacle) -> bool,
    ) -> TrackingResult {
        let (mut scene, interval_s) = self.take_predicted_scene(frame);
        let is_video = scene.is_video(frame.motion);
        let matches = scene.associate_obstacles(&obstacles, frame);
        let mut unmatched: Vec<Option<Track>> = std::mem::take(&mut scene.tracks).into_iter().map(Some).collect();
        for (obstacle, track_index) in obstacles.into_iter().zip(matches) {
            match track_index.and_then(|index| unmatched[index].take()) {
                Some(track) => scene.tracks.push_mut(track).add_observation(obstacle, frame, interval_s, is_video),
                None if can_start_track(&obstacle) => scene.tracks.push(Track::new(obstacle, frame)),
                None => {}
            }
        }
        let unmatched: Vec<Track> =
            unmatched.into_iter().flatten().filter(|track| !scene.merge_duplicate(track)).collect();
        let mut result = self.report_observed_tracks(&mut scene, frame);
        for mut track in unmatched.into_iter().take(MAX_TRACK_COUNT.saturating_sub(scene.tracks.len())) {
            track.add_miss(frame, interval_s);
            if track.is_confirmed() && is_video {
                result.add_unobserved_track(&track, frame);
            }
            scene.tracks.push(track);
        }
        self.scenes.push(scene);
        self.scenes.drain(..self.scenes.len().saturating_sub(MAX_SCENE_COUNT));
        result
    }

    /// Predicts the tracks to an invalid frame, which is evidence neither for nor against them.
    pub fn predict(&mut self, frame: &TrackingFrame) -> TrackingResult {
        self.remove_expired_tracks(frame);
        let mut result = TrackingResult::default();
        if let Some(scene) = self.scenes.last_mut() {
            scene.predict_tracks(frame, None);
            let confirmed_tracks = scene.tracks.iter().filter(|track| track.is_confirmed());
            confirmed_tracks.for_each(|track| result.add_unobserved_track(track, frame));
        }
        result
    }

    fn report_observed_tracks(&mut self, scene: &mut Scene, frame: &TrackingFrame) -> TrackingResult {
        let is_video = scene.is_video(frame.motion);
        let mut result = TrackingResult::default();
        for track in &mut scene.tracks {
            if is_video && !track.is_confirmed() {
                result.tentative_obstacles.push(Obstacle { id: 0, ..track.obstacle.clone() });
                continue;
            }
            if track.obstacle.id == 0 {
                self.last_id = self.last_id.checked_add(1).unwrap_or(1);
                track.obstacle.id = self.last_id;
            }
            result.obstacles.push(result.objects.push_mut(track.to_object(frame)).obstacle.clone());
        }
        result
    }

    fn remove_expired_tracks(&mut self, frame: &TrackingFrame) {
        self.scenes.retain(|scene| scene.image_size == frame.mask.dimensions() && !frame.motion.has_time_reset);
        for scene in &mut self.scenes {
            scene.tracks.retain(|track| !track.has_expired(frame.motion.stamp));
        }
    }

    /// Removes the scene that `frame` continues, or creates one. Also returns the time since its previous frame.
    fn take_predicted_scene(&mut self, frame: &TrackingFrame) -> (Scene, f64) {
        self.remove_expired_tracks(frame);
        let mut indexed_scenes = self.scenes.iter().enumerate().rev().peekable();
        let continuation = match indexed_scenes.peek() {
            Some(&(index, scene))
                if frame.motion.motion.is_some()
                    || (frame.measured_rotation.is_some() && scene.is_video(frame.motion)) =>
            {
                Some((index, frame.motion.motion))
            }
            _ => indexed_scenes.find_map(|(index, scene)| Some((index, Some(scene.align_with(frame.motion)?)))),
        };
        let Some((index, motion)) = continuation else { return (Scene::new(frame), 0.0) };
        let mut scene = self.scenes.remove(index);
        let interval_s = scene.predict_tracks(frame, motion);
        let continuous_frame_count = match frame.motion.is_continuous {
            true => (scene.continuous_frame_count + 1).min(2 * MIN_VIDEO_FRAME_COUNT),
            false => scene.continuous_frame_count.saturating_sub(1),
        };
        (Scene { tracks: scene.tracks, continuous_frame_count, ..Scene::new(frame) }, interval_s)
    }
}

impl TrackingResult {
    fn add_unobserved_track(&mut self, track: &Track, frame: &TrackingFrame) {
        let object = self.objects.push_mut(track.to_object(frame));
        self.missed_bounds.extend(track.get_predicted_bounds().filter(|_| object.unobserved_s <= MAX_COASTING_S));
    }
}

/// The tracks of a sequence of frames without a scene cut, and the last valid one of those frames.
struct Scene {
    tracks: Vec<Track>,
    thumbnail: Thumbnail,
    image_size: (u32, u32),
    /// The time to which the tracks are predicted.
    stamp: Stamp,
    /// Rises with each continuous frame, and falls with each other one.
    continuous_frame_count: u8,
}

impl Scene {
    fn new(frame: &TrackingFrame) -> Self {
        let FrameMotion { stamp, ref thumbnail, .. } = *frame.motion;
        Self {
            tracks: Vec::new(),
            thumbnail: thumbnail.clone(),
            image_size: frame.mask.dimensions(),
            stamp,
            continuous_frame_count: 0,
        }
    }

    fn is_video(&self, frame: &FrameMotion) -> bool {
        frame.is_continuous || self.continuous_frame_count >= MIN_VIDEO_FRAME_COUNT
    }

    /// Estimates the transform from `frame` to this scene. `None` if `frame` shows another scene, or no track remains.
    fn align_with(&self, frame: &FrameMotion) -> Option<ImageMotion> {
        let motion = (!self.tracks.is_empty()).then(|| frame.thumbnail.estimate_motion(&self.thumbnail))?;
        (frame.thumbnail.compute_mean_residual(&self.thumbnail, motion) < MAX_SAME_SCENE_RESIDUAL).then_some(motion)
    }

    /// Prefers the rotation that sensors measure to `motion`, since open water hides a turn. Returns the time step.
    fn predict_tracks(&mut self, frame: &TrackingFrame, motion: Option<ImageMotion>) -> f64 {
        let interval_s = frame.motion.stamp.seconds_since(self.stamp).max(0.0);
        self.stamp = frame.motion.stamp;
        let transform = create_forward_transform(motion.unwrap_or(ImageMotion::IDENTITY), self.image_size);
        let rotate_pixel = |pixel: Pixel| match frame.measured_rotation {
            Some((camera, rotation)) => camera.project(&(rotation * camera.unproject(pixel))),
            None => Some(transform(pixel.map(|value| value as f32)).map(f64::from)),
        };
        self.tracks.iter_mut().for_each(|track| track.predict(frame, interval_s, rotate_pixel));
        interval_s
    }

    /// Returns whether `unobserved` follows the same object as one of this scene's tracks, which keeps the older id.
    fn merge_duplicate(&mut self, unobserved: &Track) -> bool {
        let Some(bounds) = unobserved.get_predicted_bounds() else { return false };
        let is_duplicate = |track: &&mut Track| track.obstacle.get_bounds().compute_iou(bounds) >= MIN_DUPLICATE_IOU;
        let Some(track) = self.tracks.iter_mut().find(is_duplicate) else { return false };
        track.obstacle.id =
            [track.obstacle.id, unobserved.obstacle.id].into_iter().filter(|&id| id != 0).min().unwrap_or(0);
        true
    }

    /// Returns the index of each obstacle's track, by greedy matching in ascending order of cost.
    fn associate_obstacles(&self, obstacles: &[Obstacle], frame: &TrackingFrame) -> Vec<Option<usize>> {
        let mut pairs = Vec::new();
        for (track_index, track) in self.tracks.iter().enumerate() {
            for (obstacle_index, obstacle) in obstacles.iter().enumerate() {
                pairs.extend(
                    track.compute_association_cost(obstacle, frame).map(|cost| (cost, track_index, obstacle_index)),
                );
            }
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut matches = vec![None; obstacles.len()];
        for (_, track_index, obstacle_index) in pairs {
            if !matches.contains(&Some(track_index)) {
                matches[obstacle_index].get_or_insert(track_index);
            }
        }
        matches
    }
}
