//! A relay on loopback that makes a server seem far away. It delays every byte, and not the opening of a connection.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// It serves until the process ends.
pub(crate) fn relay(server: SocketAddr, round_trip: Duration) -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            // The client sees the connection close, as it would with no relay.
            let _ = TcpStream::connect(server).and_then(|far| {
                delay(near.try_clone()?, far.try_clone()?, round_trip / 2)?;
                delay(far, near, round_trip / 2)
            });
        }
    });
    Ok(address)
}

fn delay(mut from: TcpStream, mut to: TcpStream, by: Duration) -> std::io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, under_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + by, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        let _ = under_way.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
