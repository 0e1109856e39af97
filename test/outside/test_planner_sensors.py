"""planner_node with a frozen camera, a body frame, a rectified image and incomplete tf."""

import math

import numpy as np
import pytest
from client import make_header, make_image
from diagnostic_msgs.msg import DiagnosticStatus
from executables import PLANNER_REMAPPINGS, read_image, run_sightline
from geometry_msgs.msg import PoseStamped, Quaternion, TransformStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from sightline.msg import PlannerStatus
from tf2_msgs.msg import TFMessage

WIDTH, HEIGHT, FOCAL_LENGTH_PX = 320, 240, 160.0
CAMERA_HEIGHT_M = 1.6
WALL_RANGE_M = 2.0


def make_camera_info(rectification_deg=0.0):
    """Returns a calibration whose rectified image is pitched down by `rectification_deg`."""
    sin, cos = math.sin(math.radians(rectification_deg)), math.cos(math.radians(rectification_deg))
    matrix = np.array([[FOCAL_LENGTH_PX, 0, (WIDTH - 1) / 2], [0, FOCAL_LENGTH_PX, (HEIGHT - 1) / 2], [0, 0, 1]])
    return CameraInfo(
        width=WIDTH,
        height=HEIGHT,
        distortion_model="plumb_bob",
        k=matrix.ravel(),
        r=[1.0, 0.0, 0.0, 0.0, cos, -sin, 0.0, sin, cos],
        p=np.pad(matrix, ((0, 0), (0, 1))).ravel(),
    )


def make_wall_mask(time_s, pitch_deg, frame_id):
    """Returns the floor mask of a camera that faces a wall at WALL_RANGE_M."""
    dips = math.radians(pitch_deg) + np.arctan((np.arange(HEIGHT) - (HEIGHT - 1) / 2) / FOCAL_LENGTH_PX)
    mask = np.repeat(dips > math.atan(CAMERA_HEIGHT_M / WALL_RANGE_M), WIDTH).astype(np.uint8)
    header = make_header(time_s, frame_id)
    return Image(header=header, width=WIDTH, height=HEIGHT, step=WIDTH, encoding="mono8", data=mask.tobytes())


def make_camera_link(parent_frame, camera_frame, pitch_deg, time_s=0.0):
    link = TransformStamped(header=make_header(time_s, parent_frame), child_frame_id=camera_frame)
    link.transform.translation.z = CAMERA_HEIGHT_M
    half_pitch = math.radians(pitch_deg) / 2
    link.transform.rotation = Quaternion(y=math.sin(half_pitch), w=math.cos(half_pitch))
    return TFMessage(transforms=[link])


class MockRobot:
    """Publishes the clock, the odometry and the calibration of a robot that moves along x."""

    def __init__(self, client, camera_info):
        self.time_s = 100.0
        self.x_m = 0.0
        self.camera_info = camera_info
        self.clock_publisher = client.create_publisher(Clock, "/clock", 1)
        self.odometry_publisher = client.connect_publisher(Odometry, "odom")
        self.camera_info_publisher = client.connect_publisher(CameraInfo, "camera_info")

    def advance(self, speed_m_s=0.0):
        self.time_s += 0.1
        self.x_m += 0.1 * speed_m_s
        odometry = Odometry(header=make_header(self.time_s, "odom"), child_frame_id="base_link")
        odometry.pose.pose.position.x = self.x_m
        self.clock_publisher.publish(Clock(clock=odometry.header.stamp))
        self.odometry_publisher.publish(odometry)
        self.camera_info_publisher.publish(self.camera_info)


class MaskPublisher:
    def __init__(self, client, camera_info):
        self.client = client
        self.robot = MockRobot(client, camera_info)
        self.scans = client.collect_messages(LaserScan, "planner_node/scan")
        self.statuses = client.collect_messages(PlannerStatus, "planner_node/status")
        self.publisher = client.connect_publisher(Image, "floor")
        client.wait_for_discovery("planner_node")

    def publish_masks(self, pitch_deg, frame_id, count=3):
        for _ in range(count):
            self.robot.advance()
            mask = make_wall_mask(self.robot.time_s, pitch_deg, frame_id)
            self.client.publish_and_wait(self.publisher, mask, self.statuses)

    def get_forward_range_m(self):
        scan = self.client.wait_until(lambda: self.scans)[-1]
        return scan.ranges[len(scan.ranges) // 2]


def publish_static_transform(client, message):
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    client.create_publisher(TFMessage, "/tf_static", qos).publish(message)


def test_frozen_camera_stops_robot_and_is_an_error(client, start_node, tmp_path):
    run_sightline("sim", "--world", "room", "--out", tmp_path / "room", "--frames", 1)
    rgb = read_image(tmp_path / "room/images/00000.png")
    start_node("scene_node", {"node.lockstep": True})
    parameters = {"use_sim_time": True, "camera.height_m": CAMERA_HEIGHT_M, "camera.pitch_deg": 46.0}
    start_node("planner_node", parameters, PLANNER_REMAPPINGS)
    robot = MockRobot(client, make_camera_info())
    statuses = client.collect_messages(PlannerStatus, "planner_node/status")
    commands = client.collect_messages(Twist, "planner_node/cmd_vel")
    camera = client.connect_publisher(Image, "image")
    goals = client.connect_publisher(PoseStamped, "goal_pose")
    client.wait_for_discovery("planner_node")
    diagnostics = client.get_diagnostics("planner_node")
    assert diagnostics["level"] == DiagnosticStatus.ERROR

    def publish_frames(count, speed_m_s):
        for _ in range(count):
            robot.advance(speed_m_s)
            client.publish_and_wait(camera, make_image(rgb, robot.time_s), statuses)

    # A goal that needs only a rotation does not depend on the contents of the image.
    goal = PoseStamped(header=make_header(0, "odom"))
    goal.pose.orientation = Quaternion(z=1.0, w=0.0)
    publish_frames(3, 0.0)
    goals.publish(goal)
    publish_frames(10, 0.0)
    assert statuses[-1].state == "driving"
    assert commands[-1] != Twist()

    publish_frames(5, 0.3)
    assert statuses[-1].state == "stale_pictures"
    client.wait_until(lambda: commands[-1] == Twist())
    diagnostics = client.get_diagnostics("planner_node")
    assert diagnostics["level"] == DiagnosticStatus.ERROR
    assert "frozen" in diagnostics["message"]


def test_body_frame_gives_true_range_and_level_frame(client, start_node):
    publish_static_transform(client, make_camera_link("base_link", "camera_link", 30.0))
    transforms = client.collect_messages(TFMessage, "/tf")
    start_node("planner_node", {"use_sim_time": True})
    masks = MaskPublisher(client, make_camera_info())
    masks.publish_masks(30.0, "camera_link")
    assert masks.get_forward_range_m() == pytest.approx(WALL_RANGE_M, abs=0.06)
    link = client.wait_until(lambda: transforms)[-1].transforms[0]
    offset, rotation = link.transform.translation, link.transform.rotation
    assert (offset.x, offset.y, offset.z) == pytest.approx((0.8, 0.0, -0.8 * math.sqrt(3)), abs=1e-6)
    assert rotation.y / rotation.w == pytest.approx(-math.tan(math.radians(15)))


def test_rectification_applies_to_fixed_pitch(client, start_node):
    parameters = {"use_sim_time": True, "camera.height_m": CAMERA_HEIGHT_M, "camera.pitch_deg": 30.0}
    start_node("planner_node", parameters, ["-r", "image:=image_rectified"])
    masks = MaskPublisher(client, make_camera_info(rectification_deg=5.0))
    masks.publish_masks(35.0, "camera_optical")
    assert masks.get_forward_range_m() == pytest.approx(WALL_RANGE_M, abs=0.06)


def test_incomplete_tf_is_not_replaced_by_default_pitch(client, start_node):
    publish_static_transform(client, make_camera_link("head", "camera_link", 30.0))
    start_node("planner_node", {"use_sim_time": True, "camera.height_m": CAMERA_HEIGHT_M})
    masks = MaskPublisher(client, make_camera_info())
    masks.publish_masks(30.0, "camera_link")
    assert "does not connect" in client.get_diagnostics("planner_node")["last_rejection"]
    assert not masks.scans


def test_late_tf_is_not_replaced_by_parameters(client, start_node):
    start_node("planner_node", {"use_sim_time": True, "camera.height_m": CAMERA_HEIGHT_M, "camera.pitch_deg": 10.0})
    transforms = client.connect_publisher(TFMessage, "/tf")
    masks = MaskPublisher(client, make_camera_info())
    for age_s, pitch_deg in [(0.6, 10.0), (0.4, 12.0)]:
        transforms.publish(make_camera_link("base_link", "camera_link", pitch_deg, masks.robot.time_s - age_s))
    client.wait_for_discovery("planner_node")
    masks.publish_masks(20.0, "camera_link")
    assert "at the image's stamp" in client.get_diagnostics("planner_node")["last_rejection"]
    assert not masks.scans
