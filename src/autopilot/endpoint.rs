//! The address of an autopilot, in the notation of pymavlink and the `mavlink` crate.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;

use thiserror::Error;

const SYNTAX: &str = "serial:DEVICE:BAUD, udpin:ADDRESS:PORT or udpout:ADDRESS:PORT";

/// The reason for which a text is not an [`Endpoint`].
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum EndpointError {
    #[error("endpoint is not set; it must be {SYNTAX}")]
    Missing,
    #[error("endpoint is {0:?}; it must be {SYNTAX}")]
    Syntax(String),
    #[error("the baud rate in endpoint is {0:?}; it must be a positive integer, such as 115200")]
    BaudRate(String),
    #[error("the address in endpoint is {address:?}, which is unusable: {reason}")]
    Address { address: String, reason: String },
}

/// Where the autopilot is connected.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Endpoint {
    Serial {
        device: PathBuf,
        baud_rate: u32,
    },
    /// Listens on this local address, and replies to the autopilot's datagrams.
    UdpIn(SocketAddr),
    /// Exchanges datagrams with this remote address only.
    UdpOut(SocketAddr),
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let create_syntax_error = || EndpointError::Syntax(text.into());
        match text.split_once(':') {
            _ if text.is_empty() => Err(EndpointError::Missing),
            Some(("udpin", address)) => parse_address(address).map(Self::UdpIn),
            Some(("udpout", address)) => parse_address(address).map(Self::UdpOut),
            Some(("serial", port)) => {
                // The device may contain colons, as those in /dev/serial/by-path do.
                let fields = port.rsplit_once(':').filter(|(device, _)| !device.is_empty());
                let (device, baud_rate) = fields.ok_or_else(create_syntax_error)?;
                Ok(Self::Serial { device: device.into(), baud_rate: parse_baud_rate(baud_rate)? })
            }
            _ => Err(create_syntax_error()),
        }
    }
}

fn parse_baud_rate(text: &str) -> Result<u32, EndpointError> {
    text.parse().ok().filter(|&rate| rate > 0).ok_or_else(|| EndpointError::BaudRate(text.into()))
}

/// Of a host name's addresses, IPv4 is preferred, because ArduPilot has no IPv6.
fn parse_address(text: &str) -> Result<SocketAddr, EndpointError> {
    let create_error = |reason: String| EndpointError::Address { address: text.into(), reason };
    let addresses = text.to_socket_addrs().map_err(|error| create_error(error.to_string()))?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).filter(|address| address.port() != 0);
    address.ok_or_else(|| create_error("the port must be from 1 to 65535".into()))
}
