"""mavlink_node against pymavlink, over UDP on loopback and over a pseudoterminal."""

import math
import random
import time

import numpy as np
import pytest
from client import make_header
from geometry_msgs.msg import TransformStamped
from mock_autopilot import AUTO, GUIDED, HOLD, MANUAL, MockAutopilot, SerialPort, UdpPort, find_free_port
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, LaserScan
from tf2_msgs.msg import TFMessage

OPEN_WATER = [math.inf] * 241
UNKNOWN = [math.nan] * 241


class Boat:
    """Steps the autopilot, and publishes `ranges` unless they are None, while the client spins."""

    def __init__(self, client, autopilot):
        self.autopilot = autopilot
        self.ranges = OPEN_WATER
        self.publisher = client.create_publisher(LaserScan, "horizon_node/scan", 1)
        client.create_timer(0.03, self.step)

    def step(self):
        if self.autopilot:
            self.autopilot.step()
        if self.ranges:
            angles = {"angle_min": math.radians(-30), "angle_increment": math.radians(0.25)}
            header = make_header(time.time(), "camera_level")
            self.publisher.publish(
                LaserScan(header=header, range_min=2.0, range_max=20.0, ranges=self.ranges, **angles)
            )


def get_xyz(vector):
    return [vector.x, vector.y, vector.z]


def wait_for_status(client, key, text):
    client.wait_until(lambda: text in client.get_diagnostics("mavlink_node").get(key, ""))


@pytest.mark.parametrize("scheme", ["udpin", "udpout", "serial"])
def test_telemetry_survives_garbage_and_reboot(client, start_node, tmp_path, scheme):
    udp_port = find_free_port()

    def open_port():
        return SerialPort(tmp_path / "tty:0") if scheme == "serial" else UdpPort(scheme, udp_port)

    port = open_port()
    boat = Boat(client, MockAutopilot(port, uptime_s=5000))
    imus, poses = client.collect_messages(Imu, "imu"), client.collect_messages(Odometry, "odom")
    transforms = client.collect_messages(TFMessage, "/tf")
    start_time_s = time.time()
    start_node("mavlink_node", {"endpoint": port.endpoint})
    client.wait_until(lambda: imus and poses and transforms)

    imu, odometry, link = imus[-1], poses[-1], transforms[-1].transforms[0]
    # In ROS, a raised bow is a negative pitch, and the yaw runs counterclockwise from east.
    for quaternion in (imu.orientation, odometry.pose.pose.orientation, link.transform.rotation):
        angles_deg = Rotation.from_quat([*get_xyz(quaternion), quaternion.w]).as_euler("ZYX", degrees=True)
        assert angles_deg == pytest.approx([60, -5, 10], abs=1e-3)
    assert get_xyz(imu.angular_velocity) == pytest.approx([0.1, -0.2, -0.3])
    assert get_xyz(odometry.pose.pose.position) == get_xyz(link.transform.translation) == [40, 30, 0]
    assert odometry.twist.twist.linear.x == pytest.approx(2 * math.cos(math.radians(5)))
    assert (link.header.frame_id, link.child_frame_id) == (odometry.header.frame_id, odometry.child_frame_id)
    assert (odometry.header.frame_id, odometry.child_frame_id, imu.header.frame_id) == (
        "odom",
        "base_link",
        "base_link",
    )
    assert np.all(np.diag(np.reshape(odometry.pose.covariance, (6, 6))) > 0)
    assert imu.linear_acceleration_covariance[0] == -1

    generator = random.Random(0)
    for size in (0, 1, 7, 300, 2000):
        port.write(generator.randbytes(size) + b"\xfd\xff\x00"[:size])
    boat.autopilot.protocol.attitude_quaternion_send(0, math.nan, 0, 0, 0, 0, 0, 0)
    imu_count = len(imus)
    client.wait_until(lambda: len(imus) > imu_count + 20)

    boat.autopilot = None
    port.close()
    if scheme == "serial":
        wait_for_status(client, "link", f"cannot use {port.endpoint}")
    boat.autopilot = MockAutopilot(open_port())
    client.wait_until(lambda: len(boat.autopilot.stream_ids) >= 2 and boat.autopilot.list_messages("OBSTACLE_DISTANCE"))
    reboot_time_s = time.time()
    client.wait_until(lambda: poses[-1].header.stamp.sec + poses[-1].header.stamp.nanosec / 1e9 > reboot_time_s)
    assert all(start_time_s - 1 <= imu.header.stamp.sec <= time.time() and imu.orientation.w for imu in imus)


def test_scan_is_sent_clockwise_from_mounted_camera(client, start_node):
    autopilot = MockAutopilot(UdpPort("udpin", find_free_port()))
    autopilot.parameters["OA_TYPE"] = 2
    boat = Boat(client, autopilot)
    boat.ranges = UNKNOWN[:40] + OPEN_WATER[40:200] + [10.0] + OPEN_WATER[201:]
    mounting = TransformStamped(header=make_header(0, "hull"), child_frame_id="camera_level")
    mounting.transform.translation.x = 2.0
    rotation = mounting.transform.rotation
    rotation.x, rotation.y, rotation.z, rotation.w = Rotation.from_euler("z", 10, degrees=True).as_quat()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    client.create_publisher(TFMessage, "/tf_static", latched).publish(TFMessage(transforms=[mounting]))
    start_node("mavlink_node", {"endpoint": autopilot.port.endpoint, "base_frame": "hull"})
    wait_for_status(client, "mounting", "from tf")
    wait_for_status(client, "avoidance", "disabled by OA_TYPE=2")

    message = autopilot.list_messages("OBSTACLE_DISTANCE")[-1]
    distances_cm = np.array(message.distances)
    bearings_deg = message.angle_offset + message.increment_f * np.arange(72)
    (index,) = np.flatnonzero((message.min_distance <= distances_cm) & (distances_cm <= message.max_distance))
    # The return is 30 degrees to port of a camera that is 2 m ahead of the origin.
    forward_m, left_m = 2 + 10 * math.cos(math.radians(30)), 5
    assert distances_cm[index] == pytest.approx(100 * math.hypot(forward_m, left_m), abs=10)
    assert bearings_deg[index] == pytest.approx(-math.degrees(math.atan2(left_m, forward_m)), abs=1.5)
    free_bearings_deg = bearings_deg[distances_cm == message.max_distance + 1]
    assert [free_bearings_deg.min(), free_bearings_deg.max()] == pytest.approx([-36.5, 8], abs=2.5)
    assert (message.get_srcSystem(), message.frame) == (1, 12)


def test_blind_camera_stops_only_own_autonomous_boat(client, start_node):
    udp_port = find_free_port()
    autopilot = MockAutopilot(UdpPort("udpin", udp_port), system_id=7)
    other_boat = MockAutopilot(UdpPort("udpin", udp_port), mode=AUTO)
    client.create_timer(0.03, other_boat.step)
    boat = Boat(client, autopilot)
    node = start_node("mavlink_node", {"endpoint": autopilot.port.endpoint, "system_id": 7})
    wait_for_status(client, "message", "working")

    boat.ranges = UNKNOWN
    client.wait_until(lambda: autopilot.has_text("blind ahead"))
    wait_for_status(client, "camera", "blind ahead")
    assert autopilot.mode == MANUAL and not autopilot.list_commanded_modes()
    autopilot.mode = GUIDED
    client.wait_until(lambda: autopilot.mode == HOLD and autopilot.has_text("blind ahead, set HOLD"))

    boat.ranges = OPEN_WATER
    client.wait_until(lambda: autopilot.has_text("select a mode to resume"))
    assert autopilot.mode == HOLD
    autopilot.messages.clear()
    autopilot.mode, boat.ranges = AUTO, None
    client.wait_until(lambda: autopilot.mode == HOLD and autopilot.has_text("no scan from camera, set HOLD"))

    boat.ranges = OPEN_WATER
    client.wait_until(lambda: autopilot.has_text("select a mode to resume"))
    autopilot.mode = AUTO
    wait_for_status(client, "autopilot", "in AUTO")
    node.process.terminate()
    client.wait_until(lambda: autopilot.mode == HOLD and autopilot.has_text("shutting down, set HOLD"))
    assert node.wait() == 0
    assert not other_boat.messages


@pytest.mark.parametrize(
    ("endpoint", "expected_error"),
    [
        ("", "endpoint is not set"),
        ("/dev/ttyACM0", "it must be serial:DEVICE:BAUD"),
        ("serial:/no/device:fast", 'baud rate in endpoint is "fast"'),
        ("udpin:127.0.0.1:70000", "invalid port"),
    ],
)
def test_invalid_endpoint_is_named(start_node, endpoint, expected_error):
    node = start_node("mavlink_node", {"endpoint": endpoint})
    assert node.wait() == 1
    assert expected_error in node.read_log()
