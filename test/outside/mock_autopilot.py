"""A boat's autopilot on pymavlink, which streams only what was requested, as ArduPilot does on a quiet port."""

import contextlib
import math
import os
import socket
import time
import tty

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

MANUAL, HOLD, AUTO, GUIDED = 0, 4, 10, 15
# Rolled to starboard, with the bow up, heading 30 degrees east of north.
ROLL_RAD, PITCH_RAD, YAW_RAD = map(math.radians, (10, 5, 30))


def find_free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class UdpPort:
    """For `udpin`, it sends to the node's port. For `udpout`, it listens, and replies to the node."""

    def __init__(self, scheme, port):
        self.endpoint = f"{scheme}:127.0.0.1:{port}"
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", port if scheme == "udpout" else 0))
        self.socket.setblocking(False)
        self.peer = ("127.0.0.1", port) if scheme == "udpin" else None

    def read(self):
        data, self.peer = self.socket.recvfrom(65536)
        return data

    def write(self, data):
        if self.peer:
            self.socket.sendto(data, self.peer)

    def close(self):
        self.socket.close()


class SerialPort:
    """A pseudoterminal behind a symbolic link, like a USB device under /dev/serial."""

    def __init__(self, link_path):
        self.endpoint = f"serial:{link_path}:115200"
        self.link_path = link_path
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        os.set_blocking(self.master, False)
        link_path.symlink_to(os.ttyname(self.slave))

    def read(self):
        return os.read(self.master, 65536)

    def write(self, data):
        with contextlib.suppress(BlockingIOError):
            os.write(self.master, data)

    def close(self):
        self.link_path.unlink()
        os.close(self.master)
        os.close(self.slave)


class MockAutopilot:
    """Each call of `step` answers what has arrived and sends one message of each stream."""

    def __init__(self, port, mode=MANUAL, system_id=1, uptime_s=0.0):
        self.port = port
        self.mode = mode
        self.parameters = {"PRX1_TYPE": 2, "OA_TYPE": 1}
        self.boot_time_s = time.monotonic() - uptime_s
        self.stream_ids = set()
        self.messages = []
        self.protocol = mavlink.MAVLink(port, system_id, mavlink.MAV_COMP_ID_AUTOPILOT1)

    def list_messages(self, name):
        return [message for message in self.messages if message.get_type() == name]

    def list_commanded_modes(self):
        commands = self.list_messages("COMMAND_LONG")
        return [command.param2 for command in commands if command.command == mavlink.MAV_CMD_DO_SET_MODE]

    def has_text(self, text):
        return any(text in message.text for message in self.list_messages("STATUSTEXT"))

    def step(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                for message in self.protocol.parse_buffer(self.port.read()) or []:
                    self.handle_message(message)
        base_mode = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED
        identity = (mavlink.MAV_TYPE_SURFACE_BOAT, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA)
        self.protocol.heartbeat_send(*identity, base_mode, self.mode, mavlink.MAV_STATE_ACTIVE)
        time_boot_ms = int((time.monotonic() - self.boot_time_s) * 1000)
        if mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED in self.stream_ids:
            velocity = (2 * math.cos(YAW_RAD), 2 * math.sin(YAW_RAD), 0)
            self.protocol.local_position_ned_send(time_boot_ms, 30, 40, -7, *velocity)
        if mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION in self.stream_ids:
            self.protocol.attitude_quaternion_send(time_boot_ms, *compute_quaternion(), 0.1, 0.2, 0.3)

    def handle_message(self, message):
        self.messages.append(message)
        if message.get_type() == "PARAM_REQUEST_READ":
            value = self.parameters[message.param_id]
            self.protocol.param_value_send(message.param_id.encode(), value, mavlink.MAV_PARAM_TYPE_INT8, 2, 0)
        elif message.get_type() == "COMMAND_LONG":
            assert (message.target_system, message.target_component) == (self.protocol.srcSystem, 1)
            if message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                self.stream_ids.add(int(message.param1))
            elif message.command == mavlink.MAV_CMD_DO_SET_MODE:
                assert message.param1 == mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
                self.mode = int(message.param2)
            sender = (message.get_srcSystem(), message.get_srcComponent())
            self.protocol.command_ack_send(message.command, mavlink.MAV_RESULT_ACCEPTED, 0, 0, *sender)


def compute_quaternion():
    x, y, z, w = Rotation.from_euler("ZYX", [YAW_RAD, PITCH_RAD, ROLL_RAD]).as_quat()
    return w, x, y, z
