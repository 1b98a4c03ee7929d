//! The kubelet's end of a port forward. A pod's port is the address in its annotation `stand-in/forward-to`.

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role};

use super::{Answer, Gateway, not_found};

/// The only one that the kubelet speaks here. Each frame starts with its channel: 0 for data, and 1 for errors.
const PROTOCOL: &str = "v4.channel.k8s.io";

impl Gateway {
    pub(super) fn forward_port(&self, request: Request<Incoming>) -> Answer {
        let Some((address, port, accept)) = self.forwarding(&request) else { return not_found() };
        tokio::spawn(carry(request, address, port));
        let reply = Response::builder().status(101).header("upgrade", "websocket").header("connection", "Upgrade");
        let reply = reply.header("sec-websocket-accept", accept).header("sec-websocket-protocol", PROTOCOL);
        reply.body(Full::default().boxed_unsync()).expect("valid headers")
    }

    fn forwarding(&self, request: &Request<Incoming>) -> Option<(String, u16, String)> {
        let (namespace, name) = request.uri().path().strip_prefix("/portForward/")?.split_once('/')?;
        let port: u16 = request.uri().query()?.strip_prefix("port=")?.parse().ok()?;
        let world = self.world.read();
        let pod = world.get("Pod", namespace, name)?;
        let address = pod.annotation("stand-in/forward-to")?;
        let offered = request.headers().get("sec-websocket-protocol")?.to_str().ok()?;
        let accept = derive_accept_key(request.headers().get("sec-websocket-key")?.as_bytes());
        let listens = pod["spec"]["containers"][0]["ports"][0]["containerPort"] == port;
        (listens && offered.contains(PROTOCOL)).then(|| (address.into(), port, accept))
    }
}

async fn carry(request: Request<Incoming>, address: String, port: u16) -> Option<()> {
    let upgraded = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
    let (mut sink, mut frames) = WebSocketStream::from_raw_socket(upgraded, Role::Server, None).await.split();
    let frame = |channel: u8, data: &[u8]| Message::binary(Bytes::from([&[channel], data].concat()));
    for channel in [0, 1] {
        sink.send(frame(channel, &port.to_le_bytes())).await.ok()?;
    }
    let stream = TcpStream::connect(address).await.ok()?;
    stream.set_nodelay(true).ok()?;
    let (mut reader, mut writer) = stream.into_split();
    tokio::spawn(async move {
        while let Some(Ok(Message::Binary(data))) = frames.next().await {
            writer.write_all(data.strip_prefix(&[0])?).await.ok()?;
        }
        Some(())
    });
    let mut buffer = vec![0; 1 << 15];
    while let Ok(length @ 1..) = reader.read(&mut buffer).await {
        sink.send(frame(0, &buffer[..length])).await.ok()?;
    }
    sink.close().await.ok()
}
