"""Runs one mission per seed with ArduPilot Rover's SITL at the helm of the simulated boat. See docs/ardupilot.md."""

import argparse
import contextlib
import json
import math
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from harness import EXECUTABLE_DIRECTORY
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from std_msgs.msg import String

CONFIG_DIRECTORY = Path(__file__).parent.parent / "config"
PHYSICS_ADDRESS, GROUND_STATION_ADDRESS, COMPANION_ADDRESS = (f"127.0.0.1:{port}" for port in (9002, 14550, 14551))
HOME_LATITUDE_DEG, HOME_LONGITUDE_DEG = 47.0, 8.0
# The scale that ArduPilot uses.
METERS_PER_DEGREE = 111_318.845
CAMERA_HEIGHT_M = 1.0
MODE_AUTO = 10
# In simulated time, of which the autopilot's start-up takes 45 s and a straight course about 40 s.
MISSION_TIMEOUT_S = 195.0
REQUEST_INTERVAL_S = 0.5
# In wall time.
STALL_TIMEOUT_S = 60.0
POLL_INTERVAL_S = 0.02


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sitl", type=Path, help="the executable ardurover")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=10, help="the number of seeds")
    parser.add_argument("--set", action="append", default=[], metavar="KEY:=VALUE", help="a parameter of sim_node")
    parser.add_argument("--parameters", type=Path, nargs="*", default=[], help="further ArduPilot parameter files")
    parser.add_argument("--logs", type=Path, help="a directory in which to keep the logs")
    arguments = parser.parse_args()
    if not shutil.which(arguments.sitl):
        parser.error(f"{arguments.sitl} is not an executable")
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        parser.error(
            "SITL listens on every network interface; run this through scripts/isolated, in a network namespace"
        )
    return arguments


def create_node_command(name: str, *parameters: str) -> list[Any]:
    return [
        EXECUTABLE_DIRECTORY / name,
        "--ros-args",
        *(word for parameter in parameters for word in ("-p", parameter)),
    ]


def list_commands(seed: int, arguments: argparse.Namespace) -> dict[str, list[Any]]:
    """Returns the command line of each process."""
    files = [CONFIG_DIRECTORY / "ardupilot.parm", CONFIG_DIRECTORY / "ardupilot_sitl.parm", *arguments.parameters]
    sitl_options = {
        "model": "JSON",
        "speedup": 100,
        "home": f"{HOME_LATITUDE_DEG},{HOME_LONGITUDE_DEG},0,90",
        "defaults": ",".join(str(file.resolve()) for file in files),
        "serial0": f"udpclient:{GROUND_STATION_ADDRESS}",
        "serial1": f"udpclient:{COMPANION_ADDRESS}",
    }
    world = ["world:=sea", f"seed:={seed}", "rate:=0.0", "send_goal:=true", f"sitl_address:={PHYSICS_ADDRESS}"]
    height = f"camera_height_m:={CAMERA_HEIGHT_M}"
    return {
        "sim_node": create_node_command("sim_node", *world, height, *arguments.set),
        "horizon_node": create_node_command("horizon_node", "use_sim_time:=true", "node.lockstep:=true", height),
        "mavlink_node": create_node_command(
            "mavlink_node", "use_sim_time:=true", f"endpoint:=udpin:{COMPANION_ADDRESS}"
        ),
        "sitl": [arguments.sitl.resolve(), *(f"--{key}={value}" for key, value in sitl_options.items())],
    }


@contextlib.contextmanager
def run_processes(commands: dict[str, list[Any]], directory: Path) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """Runs the commands in `directory`, where SITL finds the watchdog script, and logs their output there."""
    (directory / "scripts").mkdir(parents=True)
    shutil.copy(CONFIG_DIRECTORY / "ardupilot_watchdog.lua", directory / "scripts")
    processes = {}
    try:
        for name, command in commands.items():
            with (directory / f"{name}.log").open("w") as log:
                processes[name] = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            # SITL ignores the signal while it waits for its physics.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=0.6)
            process.kill()
            process.wait()


class GroundStation:
    """Uploads a mission of one waypoint, selects AUTO and arms. It does nothing once the mission has started."""

    def __init__(self) -> None:
        self.socket = mavutil.mavlink_connection(f"udpin:{GROUND_STATION_ADDRESS}")
        self.protocol = mavlink.MAVLink(self.socket, 255, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self.protocol.robust_parsing = True
        self.mode: int | None = None
        self.is_armed = False
        self.has_mission = False
        self.start_time_s: float | None = None
        self.request_time_s = 0.0
        self.texts: list[tuple[float, str]] = []

    def update(self, time_s: float, goal: PoseStamped | None) -> None:
        while data := self.socket.recv():
            for message in self.protocol.parse_buffer(data) or []:
                self._handle_message(message, time_s, goal)
        if self.start_time_s is None and self.is_armed and self.mode == MODE_AUTO:
            self.start_time_s = time_s
        if self.start_time_s is None and goal and time_s > self.request_time_s + REQUEST_INTERVAL_S:
            self.request_time_s = time_s
            self._request_next_step()

    def set_mode(self, mode: int) -> None:
        self._send_command(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)

    def _request_next_step(self) -> None:
        if not self.has_mission:
            # The first item of a mission is the home position.
            self.protocol.mission_count_send(1, 1, 2)
        elif self.mode != MODE_AUTO:
            self.set_mode(MODE_AUTO)
        else:
            self._send_command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1, 0)

    def _send_command(self, command: int, first: float, second: float) -> None:
        self.protocol.command_long_send(1, 1, command, 0, first, second, 0, 0, 0, 0, 0)

    def _handle_message(self, message: Any, time_s: float, goal: PoseStamped | None) -> None:
        match message.get_type():
            case "HEARTBEAT" if message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1:
                self.mode = message.custom_mode
                self.is_armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
                self.protocol.heartbeat_send(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            case "MISSION_REQUEST" | "MISSION_REQUEST_INT" if goal:
                waypoint = (mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT, mavlink.MAV_CMD_NAV_WAYPOINT, 0, 1, 0, 0, 0, 0)
                self.protocol.mission_item_int_send(1, 1, message.seq, *waypoint, *convert_to_coordinates(goal), 0)
            case "MISSION_ACK":
                self.has_mission |= message.type == mavlink.MAV_MISSION_ACCEPTED
            case "STATUSTEXT":
                self.texts.append((time_s, message.text))


def convert_to_coordinates(pose: PoseStamped) -> tuple[int, int]:
    """Returns the latitude and the longitude in 1e-7 degrees. The world's x axis points east."""
    latitude_deg = HOME_LATITUDE_DEG + pose.pose.position.y / METERS_PER_DEGREE
    meters_per_degree_east = METERS_PER_DEGREE * math.cos(math.radians(HOME_LATITUDE_DEG))
    return round(latitude_deg * 1e7), round((HOME_LONGITUDE_DEG + pose.pose.position.x / meters_per_degree_east) * 1e7)


class Mission:
    """Follows the simulator's ground truth, and lets the ground station act on it."""

    def __init__(self) -> None:
        self.node = rclpy.create_node("mission")
        self.ground_station = GroundStation()
        self.goal: PoseStamped | None = None
        self.outcome = "away"
        self.time_s = 0.0
        self.track: list[tuple[float, float, float]] = []
        self.progress_wall_time_s = time.monotonic()
        self.node.create_subscription(PoseStamped, "goal_pose", lambda goal: setattr(self, "goal", goal), 1)
        self.node.create_subscription(String, "sim_node/outcome", lambda text: setattr(self, "outcome", text.data), 1)
        self.node.create_subscription(PoseStamped, "sim_node/true_pose", self._store_pose, 10)

    def step(self) -> None:
        rclpy.spin_once(self.node, timeout_sec=POLL_INTERVAL_S)
        self.ground_station.update(self.time_s, self.goal)
        if time.monotonic() > self.progress_wall_time_s + STALL_TIMEOUT_S:
            raise TimeoutError(f"the simulation has not advanced for {STALL_TIMEOUT_S} s; see the logs of --logs")

    def close(self) -> None:
        self.ground_station.socket.close()
        self.node.destroy_node()

    def _store_pose(self, pose: PoseStamped) -> None:
        self.time_s = pose.header.stamp.sec + pose.header.stamp.nanosec / 1e9
        self.track.append((self.time_s, pose.pose.position.x, pose.pose.position.y))
        self.progress_wall_time_s = time.monotonic()


def run_mission(seed: int, arguments: argparse.Namespace, directory: Path) -> dict[str, Any]:
    commands = list_commands(seed, arguments)
    with contextlib.closing(Mission()) as mission, run_processes(commands, directory) as processes:
        while mission.outcome == "away" and mission.time_s < MISSION_TIMEOUT_S:
            mission.step()
            if exited := [name for name, process in processes.items() if process.poll() is not None]:
                mission.outcome = f"{exited[0]} exited"
    station = mission.ground_station
    (directory / "mission.json").write_text(json.dumps({"texts": station.texts, "track": mission.track}))
    _, has_clearance, clearance = (directory / "sim_node.log").read_text().rpartition("min_clearance_m=")
    return {
        "seed": seed,
        "outcome": mission.outcome,
        "start_time_s": station.start_time_s,
        "end_time_s": mission.time_s,
        "min_clearance_m": float(clearance.split()[0]) if has_clearance else None,
        "failsafe_texts": [entry for entry in station.texts if ", set " in entry[1]],
    }


def main() -> None:
    arguments = parse_arguments()
    rclpy.init()
    outcome_counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            result = run_mission(seed, arguments, (arguments.logs or Path(temporary_directory)) / f"seed_{seed}")
            outcome_counts[result["outcome"]] += 1
            print(json.dumps(result), flush=True)
    print(json.dumps(outcome_counts))


if __name__ == "__main__":
    main()
