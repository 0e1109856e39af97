"""The installed launch files, the rviz file and the demo."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from bags import EPOCH_NS, FRAME_PERIOD_NS, MessageFactory
from client import assert_same_result
from executables import EXECUTABLE_DIRECTORY, SHARE_DIRECTORY, TIMEOUT_S, read_image, run_horizon, run_sightline
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import GetParameters, ListParameters
from sensor_msgs.msg import Image, LaserScan
from tf2_msgs.msg import TFMessage

LAUNCH_FILES = sorted((SHARE_DIRECTORY / "launch").iterdir())
ROOT = Path(__file__).parent.parent.parent


def expand_substitutions(text, values):
    while "$(var" in text:
        text = re.sub(r"\$\(var (\w+)\)", lambda match: values[match[1]], text)
    return text.replace("$(find-pkg-share sightline)", str(SHARE_DIRECTORY))


@pytest.mark.parametrize("path", LAUNCH_FILES, ids=lambda path: path.name)
def test_launch_file_references_exist(client, start_node, sea_sequence, path):
    launch = ElementTree.parse(path).getroot()
    text = path.read_text()
    values = {argument.get("name"): argument.get("default", str(sea_sequence)) for argument in launch.findall("arg")}
    assert set(re.findall(r"\$\(var (\w+)\)", text)) <= set(values)
    for file in re.findall(r"\$\(find-pkg-share sightline\)/([\w./]+\.\w+)", text):
        assert (SHARE_DIRECTORY / file).is_file()
    values |= {item.get("name"): item.get("value") for item in launch.findall("let")}
    for include in launch.findall(".//include"):
        choices = [item.get("value") for item in launch.findall("arg[@name='robot']/choice")] or [""]
        files = [expand_substitutions(include.get("file"), {"robot": robot}) for robot in choices]
        declared = {item.get("name") for file in files for item in ElementTree.parse(file).findall("arg")}
        assert {item.get("name") for item in include.findall("arg")} <= declared

    values["autopilot"] = "serial:/no/device:57600"
    nodes = launch.findall(".//node[@pkg='sightline']")
    assert nodes
    for node in nodes:
        assert (EXECUTABLE_DIRECTORY / node.get("exec")).is_file()
        overrides = {
            parameter.get("name"): yaml.safe_load(expand_substitutions(parameter.get("value"), values) or "''")
            for parameter in node.findall("param[@name]")
        }
        files = [expand_substitutions(item.get("from"), values) for item in node.findall("param[@from]")]
        options = [("--params-file", file) for file in files]
        options += [("-p", f"{name}:={json.dumps(value)}") for name, value in overrides.items()]
        start_node(node.get("exec"), {}, [argument for option in options for argument in option])
        assert set(overrides) <= set(
            client.call_service(ListParameters, f"{node.get('name')}/list_parameters").result.names
        )
        for remap in node.findall("remap"):
            if remap.get("from") != "cmd_vel":
                client.wait_until(lambda remap=remap: client.count_subscribers(remap.get("from")))


def test_rviz_and_nav2_configs_reference_published_topics(client, start_node):
    for node in ("horizon_node", "complexity_node", "scene_node", "planner_node"):
        start_node(node)
    for file in ("usv.rviz", "humanoid.rviz", "nav2_costmap.yaml"):
        text = (SHARE_DIRECTORY / "config" / file).read_text()
        topics = re.findall(r"\w+_node/\w+", text)
        assert topics
        assert yaml.safe_load(text)
        client.wait_until(lambda topics=topics: all(map(client.count_publishers, topics)))


@contextmanager
def launch_replay(client, nodes, **arguments):
    """Launches a replay that starts once the client has discovered `nodes`, and checks for a clean exit on SIGINT."""
    if not shutil.which("ros2"):
        pytest.skip("the ros2 command is not installed")
    overrides = [f"{key}:={value}" for key, value in {"namespace": client.get_namespace(), **arguments}.items()]
    command = ["ros2", "launch", "sightline", "replay.launch.xml", *overrides, "--noninteractive"]
    launch = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        for node in nodes:
            client.wait_for_discovery(node)
        client.collect_messages(Image, "image")
        yield
    finally:
        launch.send_signal(signal.SIGINT)
        log, _ = launch.communicate(timeout=TIMEOUT_S)
        print(log)
    assert log.count("process has finished cleanly") == 3


def test_ros2_launch_replays_directory(client, sea_sequence, tmp_path):
    lines = run_horizon(sea_sequence, tmp_path / "out")
    masks, horizons = client.collect_results()
    with launch_replay(client, ["horizon_node"], path=sea_sequence, subscribers=3):
        client.wait_until(lambda: len(masks) == len(horizons) == len(lines))
    for result in zip(lines, masks, horizons, strict=True):
        assert_same_result(*result)


def test_humanoid_replay_maps_bag_without_tf_and_publishes_no_cmd_vel(client, tmp_path):
    run_sightline("sim", "--world", "room", "--out", tmp_path / "room", "--frames", 4)
    factory = MessageFactory()
    config = tmp_path / "planner.yaml"
    poses = [
        ("/odom", time_ns, factory.make_odometry(time_ns))
        for time_ns in range(EPOCH_NS, EPOCH_NS + 10**9, FRAME_PERIOD_NS)
    ]
    bag = factory.write_bag(tmp_path / "bag", poses + factory.make_sequence_records(tmp_path / "room"))
    config.write_text("/**:\n  ros__parameters: {camera: {height_m: 1.6, pitch_deg: 46.0}}")
    costmaps = client.collect_messages(OccupancyGrid, "planner_node/costmap")
    scans = client.collect_messages(LaserScan, "planner_node/scan")
    transforms = client.collect_messages(TFMessage, "/tf")
    with launch_replay(
        client, ["planner_node"], path=bag, robot="humanoid", drive="true", planner_config=config, subscribers=2
    ):
        client.wait_until(lambda: costmaps and len(scans) == len(transforms) == 4)
        assert not client.count_publishers("cmd_vel")
    links = {(transform.header.frame_id, transform.child_frame_id) for transform in transforms[0].transforms}
    assert links == {("odom", "camera_level")}


@pytest.mark.parametrize(
    ("robot", "config_argument", "other_node"),
    [("usv", "config", "complexity_node"), ("humanoid", "planner_config", "scene_node")],
)
def test_sensor_parameters_are_given_once(client, sea_sequence, tmp_path, robot, config_argument, other_node):
    config = tmp_path / "sensors.yaml"
    config.write_text("/**:\n  ros__parameters: {imu: {time_offset_s: 0.25}}")
    with launch_replay(client, [other_node], path=sea_sequence, robot=robot, loop="true", **{config_argument: config}):
        response = client.call_service(GetParameters, f"{other_node}/get_parameters", names=["imu.time_offset_s"])
    assert response.values[0].double_value == 0.25


def test_demo_prints_and_saves_every_frame(sea_sequence, tmp_path):
    command = ["python3", ROOT / "scripts/demo_client.py", sea_sequence, "--out", tmp_path]
    stdout = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_S).stdout
    assert stdout.count("horizon at row") == 12
    assert [read_image(path).shape for path in tmp_path.iterdir()] == [(300, 400, 3)] * 12
