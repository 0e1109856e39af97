"""Fixtures for the tests that use the installed package through its public interfaces."""

import os
from pathlib import Path

import pytest
import rclpy
from client import Client
from executables import RunningNode, run_sightline

if not (os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST" or os.environ.get("ROS_LOCALHOST_ONLY") == "1"):
    pytest.exit("run these tests through scripts/test, which keeps their traffic on this machine", returncode=2)


@pytest.fixture(scope="session")
def ros_context():
    rclpy.init()
    yield
    rclpy.try_shutdown()


@pytest.fixture
def client(ros_context):
    """An rclpy node in a namespace that no other test uses."""
    node = Client()
    yield node
    node.destroy_node()


@pytest.fixture
def start_node(client, tmp_path):
    """Returns a function that starts an installed node in the client's namespace."""
    nodes = []

    def start_node(executable, parameters=None, arguments=()):
        log_path = tmp_path / f"{executable}_{len(nodes)}.log"
        nodes.append(RunningNode(executable, client.get_namespace(), parameters or {}, arguments, log_path))
        return nodes[-1]

    yield start_node
    for node in nodes:
        node.stop()
        print(node.read_log())


@pytest.fixture(scope="session")
def sea_sequence(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sea_sequence")
    run_sightline("sim", "--out", directory, "--frames", 12, "--set", "width_px=400", "--set", "height_px=300")
    # The bags and the clients that are compared with this directory send only images and IMU samples.
    (directory / "odom.csv").unlink()
    return directory


@pytest.fixture(scope="session")
def data_directory():
    if not os.environ.get("SIGHTLINE_DATA"):
        pytest.skip("SIGHTLINE_DATA is not set to the directory of the real datasets")
    return Path(os.environ["SIGHTLINE_DATA"])
