//! Opens TLS to one of a controller's addresses: directly, through a proxy or through Kubernetes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::FutureExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::port_forward::PortForward;
use super::proxy::{self, Proxy};
use super::{RpcError, RpcResult};

/// A controller's own certificate carries this name, whatever its address.
const SERVER_NAME: &str = "juju-apiserver";
const HTTPS_PORT: u16 = 443;
pub(super) const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// A controller lists addresses that only its machines can reach, so they are tried side by side.
const DIAL_STAGGER: Duration = Duration::from_millis(200);

pub(super) trait Wire: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Wire for T {}

pub(super) type Stream = TlsStream<Box<dyn Wire>>;

/// Where a controller is, and how it proves to be that one.
#[derive(Default)]
pub(super) struct Location<'a> {
    pub addresses: Vec<String>,
    /// PEM. With none, it needs a certificate that the system trusts.
    pub authority: Option<&'a str>,
    /// The name on such a certificate, if not that of the address.
    pub public_name: Option<&'a str>,
    /// As for `juju`, it is then the only way there.
    pub forward: Option<PortForward>,
    pub proxy: Option<Arc<Proxy>>,
}

pub(super) struct Dialer {
    addresses: Vec<String>,
    /// The index of the address that answered last.
    preferred: AtomicUsize,
    /// Whom to trust and for which name, in the order in which that is tried.
    identities: Vec<(TlsConnector, Option<String>)>,
    forward: Option<PortForward>,
    pub proxy: Option<Arc<Proxy>>,
}

impl Dialer {
    pub fn new(location: Location) -> Result<Self, String> {
        let Location { addresses, authority, public_name, forward, proxy } = location;
        let addresses = match &forward {
            Some(forward) => vec![forward.address()],
            None => addresses.iter().map(|address| address.trim_start_matches("wss://").into()).collect(),
        };
        if addresses.is_empty() {
            return Err("it has no address".into());
        }
        let mut identities = Vec::new();
        if let Some(pem) = authority {
            let roots: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
            if roots.is_empty() {
                return Err("its CA certificate is not valid PEM".into());
            }
            identities.push((trusting(roots)?, Some(SERVER_NAME.into())));
        }
        if authority.is_none() || public_name.is_some() {
            identities.push((trusting(rustls_native_certs::load_native_certs().certs)?, public_name.map(Into::into)));
        }
        Ok(Self { addresses, preferred: 0.into(), identities, forward, proxy })
    }

    /// Also returns the host, and the path below which the controller is served there.
    pub async fn open(&self) -> RpcResult<((&str, &str), Stream)> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.addresses.len());
        let attempts = (0..count).map(|turn| {
            let index = (first + turn) % count;
            async move {
                sleep(DIAL_STAGGER * turn as u32).await;
                self.open_at(&self.addresses[index]).await.map(|stream| (index, stream))
            }
            .boxed()
        });
        let ((index, stream), _) = futures::future::select_ok(attempts).await?;
        self.preferred.store(index, Ordering::Relaxed);
        Ok((split_path(&self.addresses[index]), stream))
    }

    async fn open_at(&self, address: &str) -> RpcResult<Stream> {
        let unreachable = |cause: &dyn std::fmt::Display| format!("cannot reach the controller at {address}: {cause}");
        match timeout(DIAL_LIMIT, self.handshake(split_path(address).0)).await {
            Ok(Ok(stream)) => Ok(stream),
            Ok(Err(error)) if is_lasting(&error) => Err(RpcError::Unusable(unreachable(&error))),
            Ok(Err(error)) => Err(RpcError::Lost(unreachable(&error))),
            Err(_) => Err(RpcError::Lost(unreachable(&"no answer"))),
        }
    }

    async fn handshake(&self, address: &str) -> io::Result<Stream> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let address = if host == address { format!("{host}:{HTTPS_PORT}") } else { address.into() };
        let mut refusal = None;
        for (tls, name) in &self.identities {
            let name = ServerName::try_from(name.as_deref().unwrap_or(host).to_owned())
                .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
            match tls.connect(name, self.connect(&address).await?).await {
                Err(error) if is_lasting(&error) => refusal = refusal.or(Some(error)),
                outcome => return outcome,
            }
        }
        Err(refusal.unwrap_or(io::ErrorKind::InvalidData.into()))
    }

    async fn connect(&self, address: &str) -> io::Result<Box<dyn Wire>> {
        match &self.forward {
            Some(forward) => Ok(Box::new(forward.open().await?)),
            None => connect(address, self.proxy.as_deref()).await,
        }
    }
}

pub(super) async fn connect(address: &str, proxy: Option<&Proxy>) -> io::Result<Box<dyn Wire>> {
    if let Some(intercept) = proxy.map_or(Ok(None), |proxy| proxy.intercept(address))? {
        return Ok(Box::new(proxy::tunnel(&intercept, address).await?));
    }
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

fn trusting(certificates: Vec<CertificateDer>) -> Result<TlsConnector, String> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    #[allow(deprecated, reason = "the provider that kube uses too")]
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

/// A controller behind a reverse proxy may have an address such as `example.com:443/juju`.
fn split_path(address: &str) -> (&str, &str) {
    let address = address.trim_end_matches('/');
    address.split_at(address.find('/').unwrap_or(address.len()))
}

/// A malformed address, a refused credential, or a certificate that does not verify.
fn is_lasting(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)
}
