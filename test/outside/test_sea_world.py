"""horizon_node in closed loop with the boat of sim_node."""

import math
import shutil
import signal
import subprocess

import pytest
from executables import TIMEOUT_S
from geometry_msgs.msg import PoseStamped, Twist, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Imu, LaserScan
from std_msgs.msg import String


def test_boat_that_goes_straight_sees_an_obstacle_and_collides(client, start_node):
    outcomes = client.collect_messages(String, "sim_node/outcome")
    poses = client.collect_messages(PoseStamped, "sim_node/true_pose")
    odometry = client.collect_messages(Odometry, "odom")
    imu_samples = client.collect_messages(Imu, "imu")
    scans = client.collect_messages(LaserScan, "horizon_node/scan")
    start_node("horizon_node", {"node.lockstep": True, "camera_height_m": 1.0})
    start_node("sim_node", {"world": "sea", "seed": 1, "rate": 0, "width_px": 320, "height_px": 240})
    commands = client.connect_publisher(Twist, "cmd_vel")
    client.create_subscription(
        Odometry, "odom", lambda _: commands.publish(Twist(linear=Vector3(x=2.0))), qos_profile=1
    )
    client.wait_until(lambda: outcomes and outcomes[-1].data == "collided")

    assert outcomes[0].data == "away"
    assert max(message.twist.twist.linear.x for message in odometry) == pytest.approx(2.0, abs=0.1)
    assert poses[-1].pose.position.x > 9
    assert odometry[-1].pose.pose.position.x == pytest.approx(poses[-1].pose.position.x, abs=0.8)
    assert max(abs(sample.angular_velocity.x) for sample in imu_samples) == pytest.approx(
        math.radians(5) * math.tau / 3.1, abs=0.03
    )
    assert any(2 < range_m < 10 for scan in scans for range_m in scan.ranges)


@pytest.mark.parametrize(("arguments", "expected_height_m"), [([], 1.0), (["camera_height_m:=1.5"], 1.5)])
def test_launch_file_gives_both_nodes_the_camera_height(client, arguments, expected_height_m):
    if not shutil.which("ros2"):
        pytest.skip("the ros2 command is not installed")
    scans = client.collect_messages(LaserScan, "/sim/horizon_node/scan")
    launch = subprocess.Popen(
        ["ros2", "launch", "sightline", "sim.launch.xml", "world:=sea", *arguments, "--noninteractive"]
    )
    try:
        client.wait_until(lambda: len(scans) > 2)
        for node in ("sim_node", "horizon_node"):
            response = client.call_service(GetParameters, f"/sim/{node}/get_parameters", names=["camera_height_m"])
            assert response.values[0].double_value == expected_height_m
    finally:
        launch.send_signal(signal.SIGINT)
        launch.wait(TIMEOUT_S)
