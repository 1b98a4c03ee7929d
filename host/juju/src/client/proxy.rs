//! The HTTP proxy that the environment names, chosen as the Juju client chooses it.

use std::io;
use std::net::IpAddr;

use bytes::Bytes;
use http::Uri;
use http_body_util::Empty;
use hyper::upgrade::Upgraded;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use orchestrate_core::Secrets;
use tokio::net::TcpStream;

pub(super) struct Proxy {
    /// With the user and password, if it has any.
    pub url: Uri,
    matcher: Matcher,
}

impl Proxy {
    pub fn of(variable: impl Fn(&str) -> Option<String>, secrets: &Secrets) -> Option<Self> {
        let setting = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
        let url = setting("https_proxy").or_else(|| setting("http_proxy"))?;
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        let login = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        login.and_then(|(login, _)| login.split_once(':')).iter().for_each(|(_, password)| secrets.add(password));
        // Juju disregards the port of an exception.
        let exceptions = setting("no_proxy").unwrap_or_default().to_lowercase();
        if exceptions.trim() == "*" {
            return None;
        }
        let exceptions = exceptions.split(',').map(|it| match it.split(':').collect::<Vec<_>>()[..] {
            [host, _] => host,
            _ => it,
        });
        // One that cannot be used is an error only for a host that is no exception.
        let url: Uri = url.parse().unwrap_or_default();
        let usable = if url.scheme_str() == Some("http") { url.to_string() } else { "http://unusable".into() };
        Some(Self { url, matcher: Matcher::builder().https(usable).no(Vec::from_iter(exceptions).join(",")).build() })
    }

    /// None where `address`, which is `HOST:PORT`, is reached directly.
    pub fn intercept(&self, address: &str) -> io::Result<Option<Intercept>> {
        let target: Uri = format!("https://{}", address.to_lowercase()).parse().map_err(invalid)?;
        let host = target.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        match self.matcher.intercept(&target).filter(|_| !is_loopback) {
            Some(_) if self.url.scheme_str() != Some("http") => {
                Err(invalid("HTTPS_PROXY or HTTP_PROXY is not of the form http://HOST:PORT"))
            }
            intercept => Ok(intercept),
        }
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}

/// Has the proxy connect to `address`. TLS runs inside, so the proxy sees no credential of the controller's.
pub(super) async fn tunnel(proxy: &Intercept, address: &str) -> io::Result<TokioIo<Upgraded>> {
    let at = format!("{}:{}", proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
    connect(proxy, &at, address).await.map_err(|error| {
        io::Error::new(error.kind(), format!("the proxy at {at} failed: {error}; NO_PROXY lists what bypasses it"))
    })
}

async fn connect(proxy: &Intercept, at: &str, address: &str) -> io::Result<TokioIo<Upgraded>> {
    let stream = TcpStream::connect(at).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    let mut request = http::Request::connect(address).header("host", address);
    if let Some(login) = proxy.basic_auth() {
        request = request.header("proxy-authorization", login);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(invalid)?;
    let reply = sender.send_request(request).await.map_err(io::Error::other)?;
    match reply.status() {
        status if status.is_success() => hyper::upgrade::on(reply).await.map(TokioIo::new).map_err(io::Error::other),
        status if matches!(status.as_u16(), 400..=407) => Err(invalid(format!("it answered {status}"))),
        status => Err(io::Error::other(format!("it answered {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(variables: &[(&str, &str)], address: &str) -> String {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        match Proxy::of(variable, &Secrets::default()).map(|proxy| proxy.intercept(address)) {
            Some(Ok(Some(intercept))) => intercept.uri().host().unwrap().into(),
            Some(Err(_)) => "refused".into(),
            _ => "direct".into(),
        }
    }

    #[test]
    fn the_variables_have_the_order_that_juju_gives_them() {
        let all = [("https_proxy", "a:1"), ("HTTPS_PROXY", "http://b"), ("http_proxy", "c"), ("HTTP_PROXY", "d")];
        for (first, wanted) in ["a", "b", "c", "d", "direct"].into_iter().enumerate() {
            assert_eq!(route(&all[first..], "10.0.0.5:17070"), wanted);
        }
    }

    #[test]
    fn loopback_and_the_exceptions_are_reached_directly() {
        let exceptions = ("NO_PROXY", "10.1.0.0/16, .Lab.test,juju.test:17070,10.2.0.1,fd00::/8");
        for (proxy, otherwise) in [("proxy:3128", "proxy"), ("socks5://proxy", "refused"), ("http://a b", "refused")] {
            let route = |host| route(&[("HTTPS_PROXY", proxy), exceptions], &format!("{host}:17070"));
            for host in ["localhost", "127.0.0.2", "[::1]", "10.1.9.9", "a.lab.test", "JUJU.test", "[fd00::1]"] {
                assert_eq!(route(host), "direct", "{host}");
            }
            for host in ["10.2.0.10", "notjuju.test", "[fe00::1]"] {
                assert_eq!(route(host), otherwise, "{host}");
            }
        }
        for host in ["10.0.0.5:1", "juju.test:1"] {
            assert_eq!(route(&[("HTTPS_PROXY", "proxy"), ("no_proxy", "*")], host), "direct");
        }
    }
}
