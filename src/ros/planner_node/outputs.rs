//! The topics that `planner_node` publishes.

use anyhow::Result;
use image::GrayImage;

use super::config::PlannerNodeConfig;
use crate::geometry::{GroundPlane, PlanarPose, Point2, Pose, Velocity};
use crate::imgproc::IdImage;
use crate::io::messages::types::{
    self as msg, ColorRGBA, Header, LaserScan, Marker, MarkerArray, Path, PoseStamped, TFMessage, Twist, TwistStamped,
    Vector3,
};
use crate::io::messages::{
    MessageSink, Topic, convert_to_stamp, create_costmap, create_laser_scan, create_marker_array, create_planar_pose,
    create_point, create_tf_message, create_twist, create_vector,
};
use crate::mapping::{FloorObject, OccupancyGrid, SceneChange, classify_floor_label, compute_scan, find_objects};
use crate::navigation::Planner;
use crate::ros::node::Node;
use crate::ros::publisher::Publishers;
use crate::time::Stamp;

/// The costmap is large, so it is published at about 2 Hz.
const MIN_COSTMAP_INTERVAL_S: f64 = 0.45;
/// A straight floor contact has no depth, and rviz does not draw an empty box.
const MIN_MARKER_SIZE_M: f64 = 0.05;
const MARKER_HEIGHT_M: f64 = 0.1;
const TOPICS: [Topic; 7] = [
    Topic::new::<msg::PlannerStatus>("~/status", 10),
    Topic::new::<msg::Objects>("~/objects", 10),
    Topic::new::<msg::SceneChange>("~/scene_changed", 10),
    Topic::new::<LaserScan>("~/scan", 10),
    Topic::new::<Path>("~/path", 3),
    Topic::new::<MarkerArray>("~/markers", 3),
    Topic::new::<TFMessage>("/tf", 10),
];

pub struct PlannerOutputs {
    publishers: Publishers,
    command_topics: Vec<&'static str>,
    is_command_stamped: bool,
    last_costmap_stamp: Option<Stamp>,
}

impl PlannerOutputs {
    pub fn create(node: &mut Node, config: &PlannerNodeConfig) -> Result<Self> {
        let command_topics: Vec<_> = ["~/cmd_vel"].into_iter().chain(config.drive.then_some("cmd_vel")).collect();
        let describe_command = if config.stamped { Topic::new::<TwistStamped> } else { Topic::new::<Twist> };
        let topics: Vec<Topic> = command_topics.iter().map(|&name| describe_command(name, 1)).chain(TOPICS).collect();
        let mut publishers = Publishers::create(node, &topics)?;
        // Nav2's static layer subscribes as a late joiner.
        publishers.add_latched(node, &Topic::new::<msg::OccupancyGrid>("~/costmap", 1))?;
        Ok(Self { publishers, command_topics, is_command_stamped: config.stamped, last_costmap_stamp: None })
    }

    pub fn publish_command(&mut self, base_header: &Header, velocity: Velocity) -> Result<()> {
        for topic in &self.command_topics {
            let twist = create_twist(velocity);
            if self.is_command_stamped {
                self.publishers.publish_if_subscribed(topic, || TwistStamped { header: base_header.clone(), twist })?;
            } else {
                self.publishers.publish_if_subscribed(topic, || twist)?;
            }
        }
        Ok(())
    }

    pub fn publish_status(&mut self, odom_header: &Header, planner: &Planner) -> Result<()> {
        let create_pose = |&position: &Point2| PoseStamped {
            header: odom_header.clone(),
            pose: create_planar_pose(&position.into()),
        };
        self.publishers.publish_if_subscribed("~/path", || Path {
            header: odom_header.clone(),
            poses: planner.get_path().iter().map(create_pose).collect(),
        })?;
        self.publishers.publish_if_subscribed("~/status", || msg::PlannerStatus {
            header: odom_header.clone(),
            state: planner.get_status().get_name(),
            has_goal: planner.has_goal(),
        })
    }

    /// Broadcasts the pose of the level frame, if `parent` has a frame name.
    pub fn publish_level_frame(&mut self, parent: &Header, level_frame: &str, parent_from_level: &Pose) -> Result<()> {
        match create_tf_message(parent, level_frame, parent_from_level) {
            Some(message) => self.publishers.publish_if_subscribed("/tf", || message),
            None => Ok(()),
        }
    }

    /// Publishes the scan and the objects of one image.
    pub fn publish_view(
        &mut self,
        level_header: &Header,
        plane: &GroundPlane,
        floor: &GrayImage,
        regions: Option<&IdImage>,
    ) -> Result<()> {
        self.publishers.publish_if_subscribed("~/scan", || {
            create_laser_scan(level_header, &compute_scan(plane, floor, classify_floor_label))
        })?;
        let needs_objects =
            self.publishers.has_subscribers("~/objects") || self.publishers.has_subscribers("~/markers");
        let Some(regions) = regions.filter(|_| needs_objects) else { return Ok(()) };
        let objects = find_objects(floor, regions, plane);
        self.publishers.publish_if_subscribed("~/objects", || msg::Objects {
            header: level_header.clone(),
            objects: objects.iter().map(create_object).collect(),
        })?;
        self.publishers.publish_if_subscribed("~/markers", || {
            create_marker_array(level_header, objects.iter().map(|object| create_marker(level_header, object)))
        })
    }

    pub fn publish_map(
        &mut self,
        odom_header: &Header,
        grid: &OccupancyGrid,
        change: Option<SceneChange>,
    ) -> Result<()> {
        if let Some(SceneChange { position_m, has_appeared }) = change {
            let message = msg::SceneChange {
                header: odom_header.clone(),
                appeared: has_appeared,
                position: create_point(position_m),
            };
            self.publishers.publish_if_subscribed("~/scene_changed", || message)?;
        }
        let stamp = convert_to_stamp(&odom_header.stamp);
        let is_due =
            self.last_costmap_stamp.is_none_or(|last| stamp.seconds_since(last).abs() > MIN_COSTMAP_INTERVAL_S);
        if is_due && self.publishers.has_subscribers("~/costmap") {
            self.last_costmap_stamp = Some(stamp);
            self.publishers.publish("~/costmap", &create_costmap(odom_header, grid))?;
        }
        Ok(())
    }
}

fn create_object(object: &FloorObject) -> msg::Object {
    let size = create_vector(&object.size_m.push(0.0));
    msg::Object { id: object.id, position: create_point(object.position_m), size, range_m: object.range_m }
}

fn create_marker(level_header: &Header, object: &FloorObject) -> Marker {
    Marker {
        header: level_header.clone(),
        id: object.id.into(),
        r#type: Marker::CUBE,
        pose: create_planar_pose(&PlanarPose::from(object.position_m)),
        scale: Vector3 {
            x: object.size_m.x.max(MIN_MARKER_SIZE_M),
            y: object.size_m.y.max(MIN_MARKER_SIZE_M),
            z: MARKER_HEIGHT_M,
        },
        color: ColorRGBA { r: 1.0, g: 0.65, b: 0.0, a: 0.5 },
        ..Marker::default()
    }
}
