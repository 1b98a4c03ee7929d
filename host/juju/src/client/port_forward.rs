//! The way to a controller inside Kubernetes, which `proxy-config` in `controllers.yaml` describes.

use std::io;

use http::Uri;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::api::{Api, ListParams};
use orchestrate_core::Secrets;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::io::DuplexStream;

use super::Lenient;
use super::proxy::Proxy;

const TYPE: &str = "kubernetes-port-forward";

pub(super) struct PortForward {
    client: kube::Client,
    server: String,
    namespace: String,
    service: String,
    port: u16,
}

impl PortForward {
    pub fn new(proxy_config: &Value, proxy: Option<&Proxy>, secrets: &Secrets) -> Result<Self, String> {
        if proxy_config["type"] != TYPE {
            return Err(format!("its proxy-config has the type {}, and only {TYPE} is known", proxy_config["type"]));
        }
        let settings = &proxy_config["config"];
        let lacks = |name: &str| format!("its proxy-config has no valid {name}");
        let field = |name| Some(settings[name].text().trim()).filter(|it| !it.is_empty()).ok_or_else(|| lacks(name));
        let token = field("service-account-token")?;
        secrets.add(token);
        let server = field("api-host")?;
        let url = if server.contains("://") { server.into() } else { format!("https://{server}") };
        let url: Uri = url.parse().map_err(|_| lacks("api-host"))?;
        let mut config = kube::Config::new(url.clone());
        config.auth_info.token = Some(token.into());
        if let Ok(pem) = field("ca-cert") {
            let roots = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(|it| it.to_vec());
            config.root_cert = Some(Some(Vec::from_iter(roots)).filter(|it| !it.is_empty()).ok_or(lacks("ca-cert"))?);
        }
        if let Some((proxy, address)) = proxy.zip(url.authority()) {
            let intercept = proxy.intercept(address.as_str()).map_err(|error| error.to_string())?;
            config.proxy_url = intercept.map(|_| proxy.url.clone());
        }
        let port = settings["remote-port"].count().and_then(|port| port.try_into().ok());
        Ok(Self {
            client: config.try_into().map_err(|error| format!("its proxy-config cannot be used: {error}"))?,
            server: server.into(),
            namespace: field("namespace")?.into(),
            service: field("service")?.into(),
            port: port.ok_or_else(|| lacks("remote-port"))?,
        })
    }

    /// What stands for the controller's address.
    pub fn address(&self) -> String {
        format!("{}.{}.svc:{}", self.service, self.namespace, self.port)
    }

    /// Each connection has a forward of its own, to a pod that is ready at that time.
    pub async fn open(&self) -> io::Result<DuplexStream> {
        self.forward().await.map_err(|error| {
            io::Error::new(error.kind(), format!("the port forward through {} failed: {error}", self.server))
        })
    }

    async fn forward(&self) -> io::Result<DuplexStream> {
        let services: Api<Service> = Api::namespaced(self.client.clone(), &self.namespace);
        let pods: Api<Pod> = Api::namespaced(self.client.clone(), &self.namespace);
        let service = services.get(&self.service).await.map_err(failure)?;
        let selector = service.spec.and_then(|spec| spec.selector).unwrap_or_default();
        let selector: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let listed = pods.list(&ListParams::default().labels(&selector.join(","))).await.map_err(failure)?;
        let pod = listed.into_iter().find(is_ready).and_then(|pod| pod.metadata.name);
        let pod = pod.ok_or_else(|| io::Error::other(format!("the Service {} has no ready pod", self.service)))?;
        let mut forwarder = pods.portforward(&pod, &[self.port]).await.map_err(failure)?;
        forwarder.take_stream(self.port).ok_or_else(|| io::Error::other("it gave no stream"))
    }
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

fn failure(error: kube::Error) -> io::Error {
    match error {
        kube::Error::Api(status) if matches!(status.code, 401 | 403) => {
            io::Error::new(io::ErrorKind::InvalidInput, status.message)
        }
        kube::Error::Api(status) => io::Error::other(status.message),
        other => {
            let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |it| it.source());
            io::Error::other(causes.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
