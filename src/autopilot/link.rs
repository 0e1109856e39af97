//! MAVLink frames over a serial port or UDP, reopened after any failure.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use mavlink::error::MessageReadError;
use mavlink::{MAVLinkV2MessageRaw, MavHeader, MavlinkReader};
use rustix::event::{PollFd, PollFlags, Timespec};
use serial2::SerialPort;

use super::dialect::MavMessage;
use super::endpoint::Endpoint;
use super::{AUTOPILOT_COMPONENT_ID, COMPANION_COMPONENT_ID};

const REOPEN_INTERVAL: Duration = Duration::from_millis(500);
/// A port whose buffer stays full for this long loses the frame, so that it cannot stall the failsafe.
const WRITE_TIMEOUT: Duration = Duration::from_millis(20);
/// A frame that is incomplete after this silence began with a corrupt header, which would hold back later frames.
const FRAME_TIMEOUT: Duration = Duration::from_millis(150);
/// The largest UDP datagram.
const READ_BUFFER_BYTES: usize = 1 << 16;
/// Bounds the time that one call spends on a flooded link.
const MAX_READ_COUNT: usize = 256;

enum Port {
    Serial(SerialPort),
    /// `peer` is `None` until a listening socket has heard the autopilot.
    Udp {
        socket: UdpSocket,
        peer: Option<SocketAddr>,
    },
}

/// The connection to one endpoint.
pub struct Link {
    endpoint: Endpoint,
    system_id: u8,
    port: io::Result<Port>,
    open_time: Instant,
    read_time: Instant,
    read_buffer: Vec<u8>,
    parser: MavlinkReader<VecDeque<u8>>,
    sequence: u8,
}

impl Link {
    /// Opens the link to the autopilot of `system_id`. A failure is retried, and [`Self::get_error`] reports it.
    pub fn open(endpoint: Endpoint, system_id: u8) -> Self {
        Self {
            port: Port::open(&endpoint),
            endpoint,
            system_id,
            open_time: Instant::now(),
            read_time: Instant::now(),
            read_buffer: vec![0; READ_BUFFER_BYTES],
            parser: MavlinkReader::new(VecDeque::new()),
            sequence: 0,
        }
    }

    /// The reason for which the port is closed.
    pub fn get_error(&self) -> Option<&io::Error> {
        self.port.as_ref().err()
    }

    /// Waits up to `timeout` for data, and returns every message that has arrived. Corrupt bytes are skipped.
    pub fn receive_messages(&mut self, timeout: Duration) -> Vec<(MavHeader, MavMessage)> {
        if self.port.is_err() && self.open_time.elapsed() >= REOPEN_INTERVAL {
            self.port = Port::open(&self.endpoint);
            self.open_time = Instant::now();
        }
        if self.port.is_err() {
            std::thread::sleep(timeout);
        }
        let mut messages = Vec::new();
        for read_index in 0..MAX_READ_COUNT {
            match self.read_messages(if read_index == 0 { timeout } else { Duration::ZERO }) {
                Some(batch) => messages.extend(batch),
                None => break,
            }
        }
        messages
    }

    /// Sends a message as MAVLink 2. It is lost if the port is closed or congested.
    pub fn send_message(&mut self, message: &MavMessage) {
        let header = MavHeader {
            system_id: self.system_id.into(),
            component_id: COMPANION_COMPONENT_ID,
            sequence: self.sequence,
        };
        self.sequence = self.sequence.wrapping_add(1);
        let mut frame = MAVLinkV2MessageRaw::new();
        frame.serialize_message(header, message);
        if let Ok(port) = &self.port
            && let Err(error) = port.write_frame(frame.raw_bytes())
        {
            self.handle_error(error);
        }
    }

    /// Reads once. Returns `None` if there was no data.
    fn read_messages(&mut self, timeout: Duration) -> Option<Vec<(MavHeader, MavMessage)>> {
        let result = self.port.as_ref().ok()?.read_bytes(&mut self.read_buffer, timeout);
        let (byte_count, sender) = result.map_err(|error| self.handle_error(error)).ok()?;
        self.read_time = Instant::now();
        self.parser.get_mut().extend(&self.read_buffer[..byte_count]);
        let messages = self.parse_messages();

        // A ground station or another vehicle may send to the same socket, and must not redirect our messages.
        let autopilot_ids = (self.system_id.into(), AUTOPILOT_COMPONENT_ID);
        let is_from_autopilot =
            messages.iter().any(|(header, _)| (header.system_id, header.component_id) == autopilot_ids);
        if is_from_autopilot && let Ok(Port::Udp { peer, .. }) = &mut self.port {
            *peer = sender;
        }
        Some(messages)
    }

    fn parse_messages(&mut self) -> Vec<(MavHeader, MavMessage)> {
        let mut messages = Vec::new();
        loop {
            match self.parser.read_any_message() {
                Ok(message) => messages.push(message),
                // An intact frame with a value that the dialect lacks.
                Err(MessageReadError::Parse(_)) => {}
                Err(_) => return messages,
            }
        }
    }

    fn handle_error(&mut self, error: io::Error) {
        match error.kind() {
            ErrorKind::TimedOut if self.read_time.elapsed() > FRAME_TIMEOUT => {
                self.parser = MavlinkReader::new(VecDeque::new());
                self.read_time = Instant::now();
            }
            // A UDP socket reports a refusal while the remote end is not yet listening, and stays usable.
            ErrorKind::TimedOut | ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::ConnectionRefused => {}
            _ => self.port = Err(error),
        }
    }
}

impl Port {
    fn open(endpoint: &Endpoint) -> io::Result<Self> {
        match *endpoint {
            Endpoint::Serial { ref device, baud_rate } => {
                let mut port = SerialPort::open(device, baud_rate)?;
                port.set_write_timeout(WRITE_TIMEOUT)?;
                port.discard_input_buffer()?;
                Ok(Self::Serial(port))
            }
            Endpoint::UdpIn(address) => Ok(Self::Udp { socket: bind_socket(address)?, peer: None }),
            Endpoint::UdpOut(address) => {
                let any_ip: IpAddr =
                    if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
                let socket = bind_socket(SocketAddr::new(any_ip, 0))?;
                socket.connect(address)?;
                Ok(Self::Udp { socket, peer: Some(address) })
            }
        }
    }

    /// Returns the number of bytes read and, for UDP, their sender.
    fn read_bytes(&self, buffer: &mut [u8], timeout: Duration) -> io::Result<(usize, Option<SocketAddr>)> {
        match self {
            Self::Serial(port) => {
                wait_until_readable(port.as_fd(), timeout)?;
                match port.read(buffer)? {
                    0 => Err(io::Error::new(ErrorKind::UnexpectedEof, "the device was disconnected")),
                    byte_count => Ok((byte_count, None)),
                }
            }
            Self::Udp { socket, .. } => {
                wait_until_readable(socket.as_fd(), timeout)?;
                socket.recv_from(buffer).map(|(byte_count, sender)| (byte_count, Some(sender)))
            }
        }
    }

    fn write_frame(&self, frame: &[u8]) -> io::Result<()> {
        match self {
            Self::Serial(port) => port.write_all(frame),
            Self::Udp { socket, peer } => peer.map_or(Ok(()), |peer| socket.send_to(frame, peer).map(drop)),
        }
    }
}

fn bind_socket(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn wait_until_readable(descriptor: BorrowedFd, timeout: Duration) -> io::Result<()> {
    let timeout = Timespec::try_from(timeout).ok();
    match rustix::event::poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], timeout.as_ref())? {
        0 => Err(ErrorKind::TimedOut.into()),
        _ => Ok(()),
    }
}
