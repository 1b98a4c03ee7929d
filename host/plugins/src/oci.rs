//! Plugins in OCI registries, laid out as the CNCF's Wasm artefact convention has it.

use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures::StreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;
use orchestrate_sandbox::{SandboxedPlugin, digest, limits};
use serde_json::json;

use super::store;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const OLDER_LAYER_TYPE: &str = "application/vnd.wasm.content.layer.v1+wasm";
/// These are asked for only so that a container image is refused for what it is, and not as missing.
const OTHER_MANIFEST_TYPES: [&str; 3] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

type Transfer<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// An `oci://` reference.
pub struct Address(Reference);

pub(super) struct Artefact {
    /// That of its manifest.
    pub digest: String,
    pub component: Vec<u8>,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.0.whole())
    }
}

pub(super) fn cached(digest: &str) -> Option<Artefact> {
    let component = store::get(&layer_digest(&store::get(digest)?).ok()?)?;
    Some(Artefact { digest: digest.into(), component })
}

fn layer_digest(manifest: &[u8]) -> Transfer<String> {
    let layers = serde_json::from_slice::<OciImageManifest>(manifest).map(|it| it.layers).unwrap_or_default();
    let mut components =
        layers.into_iter().filter(|layer| [LAYER_TYPE, OLDER_LAYER_TYPE].contains(&&*layer.media_type));
    match (components.next(), components.next()) {
        (Some(layer), None) if store::is_digest(&layer.digest) => Ok(layer.digest),
        _ => Err(format!("it is not a plugin, which has one layer of type {LAYER_TYPE}").into()),
    }
}

impl Address {
    /// None for anything but `oci://...`.
    pub fn parse(spec: &str) -> Option<Result<Self, Problem>> {
        let reference = spec.strip_prefix("oci://")?.parse::<Reference>();
        // The text is quoted only from after a login that someone may have written into it.
        let shown = spec.split_once('@').filter(|(_, rest)| rest.contains('/')).map_or(spec, |(_, rest)| rest);
        Some(reference.map(Self).map_err(|error| {
            Problem::error(format!("{shown} is not an OCI reference: {error}"))
                .hint("write oci://REGISTRY/REPOSITORY:TAG in lower case, and log in with `docker login`")
        }))
    }

    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// Downloads what `wanted` or else the tag stands for, and caches it.
    pub(super) fn pull(&self, wanted: Option<&str>) -> Result<Artefact, Problem> {
        let reference = wanted.map_or_else(|| self.0.clone(), |wanted| self.0.clone_with_digest(wanted.into()));
        self.transfer("pull", async |client, login| {
            let accepted = [&[OCI_IMAGE_MEDIA_TYPE][..], &OTHER_MANIFEST_TYPES].concat();
            let (manifest, _) = client.pull_manifest_raw(&reference, login, &accepted).await?;
            let received = digest(&manifest);
            if let Some(wanted) = wanted.filter(|wanted| *wanted != received) {
                return Err(format!("the registry sent {received} in place of {wanted}").into());
            }
            let layer = layer_digest(&manifest)?;
            let component = match store::get(&layer) {
                Some(component) => component,
                None => download(client, &reference, &layer).await?,
            };
            store::put(&component);
            store::put(&manifest);
            Ok(Artefact { digest: received, component })
        })
    }

    /// Returns the manifest's digest. It holds no time, so the same component always gets the same one.
    pub fn push(&self, plugin: &SandboxedPlugin) -> Result<String, Problem> {
        let (component, descriptor) = (plugin.bytes(), plugin.descriptor());
        let config = json!({
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [digest(component)],
            "component": {"imports": plugin.imports()?, "exports": plugin.exports()?},
        })
        .to_string();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": {"mediaType": CONFIG_TYPE, "digest": digest(config.as_bytes()), "size": config.len()},
            "layers": [{
                "mediaType": LAYER_TYPE,
                "digest": digest(component),
                "size": component.len(),
                "annotations": {"org.opencontainers.image.title": format!("{}.wasm", descriptor.name)},
            }],
            "annotations": {
                "org.opencontainers.image.version": descriptor.version,
                "org.opencontainers.image.description": descriptor.summary,
            },
        })
        .to_string();
        self.transfer("push", async |client, login| {
            client.auth(&self.0, login, RegistryOperation::Push).await?;
            for blob in [component, config.as_bytes()] {
                client.push_blob(&self.0, blob.to_vec(), &digest(blob)).await?;
            }
            client.push_manifest_raw(&self.0, manifest.clone(), OCI_IMAGE_MEDIA_TYPE.parse()?).await?;
            Ok(digest(manifest.as_bytes()))
        })
    }

    /// Runs `work` on a thread of its own, since the caller may be inside a runtime whose clock is paused.
    fn transfer<T: Send>(
        &self,
        verb: &str,
        work: impl AsyncFn(&Client, &RegistryAuth) -> Transfer<T> + Sync,
    ) -> Result<T, Problem> {
        let (login, login_fault) = match self.login() {
            Ok(login) => (login, None),
            Err(fault) => (RegistryAuth::Anonymous, Some(fault)),
        };
        let attempt = |protocol| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async { work(&client(protocol)?, &login).await })
        };
        let run = || match attempt(ClientProtocol::Https) {
            // As with Docker, only a registry on this machine may go without TLS.
            Err(error) if self.is_local() && is_connect_error(&*error) => attempt(ClientProtocol::Http),
            outcome => outcome,
        };
        let outcome = std::thread::scope(|scope| scope.spawn(run).join());
        outcome.unwrap_or_else(|_| Err("the registry's answer could not be understood".into())).map_err(|error| {
            let problem = Problem::error(format!("cannot {verb} plugin {self}: {}", explain(&*error)));
            match login_fault {
                _ if !is_refusal(&*error) => problem,
                Some(fault) => problem.hint(fault),
                None => problem.hint(format!("log in with `docker login {}`, or with podman", self.0.registry())),
            }
        })
    }

    fn is_local(&self) -> bool {
        let host = self.0.registry().split(':').next().unwrap_or_default();
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// Docker's stored login, or else Podman's. A fault matters only if the registry then wants a login.
    fn login(&self) -> Result<RegistryAuth, String> {
        let server = match self.0.registry() {
            "docker.io" => "https://index.docker.io/v1/",
            registry => registry,
        };
        let stored = docker_credential::get_credential(server)
            .or_else(|error| docker_credential::get_podman_credential(self.0.registry()).map_err(|_| error));
        match stored {
            Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
            // Azure's registries, which store these, take one as the password of the null user.
            Ok(DockerCredential::IdentityToken(token)) => {
                Ok(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token))
            }
            Err(
                CredentialRetrievalError::NoCredentialConfigured
                | CredentialRetrievalError::ConfigNotFound
                | CredentialRetrievalError::ConfigReadError,
            ) => Ok(RegistryAuth::Anonymous),
            // What a helper prints may hold the secret.
            Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
                Err(format!("the credential helper {helper} gave no login: run `docker login {server}`"))
            }
            Err(error) => Err(format!("Docker's stored login cannot be used: {error}")),
        }
    }
}

fn client(protocol: ClientProtocol) -> Transfer<Client> {
    Ok(Client::try_from(ClientConfig {
        protocol,
        use_monolithic_push: true,
        connect_timeout: Some(Duration::from_secs(20)),
        read_timeout: Some(Duration::from_secs(120)),
        user_agent: concat!("orchestrate/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?)
}

async fn download(client: &Client, reference: &Reference, layer: &str) -> Transfer<Vec<u8>> {
    let mut chunks = client.pull_blob_stream(reference, layer).await?;
    let mut component = Vec::new();
    while let Some(chunk) = chunks.next().await {
        component.extend_from_slice(&chunk?);
        if component.len() > limits::COMPONENT_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", limits::COMPONENT_BYTES >> 20).into());
        }
    }
    if digest(&component) != layer {
        return Err(format!("what the registry sent does not have the digest {layer}").into());
    }
    Ok(component)
}

fn is_connect_error(error: &(dyn Error + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(OciDistributionError::RequestError(error)) if error.is_connect())
}

fn is_refusal(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref() {
        Some(OciDistributionError::RegistryError { envelope, .. }) => {
            envelope.errors.iter().any(|error| matches!(error.code, OciErrorCode::Denied | OciErrorCode::Unauthorized))
        }
        Some(OciDistributionError::ServerError { code, .. }) => matches!(code, 401 | 403),
        Some(OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_)) => true,
        _ => false,
    }
}

fn explain(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref() {
        _ if is_refusal(error) => "the registry denies access".into(),
        Some(OciDistributionError::RegistryError { envelope, .. }) => {
            let messages: Vec<_> = envelope.errors.iter().map(|error| error.message.as_str()).collect();
            format!("the registry says: {}", messages.join("; "))
        }
        // The outer errors say only that a request failed.
        _ => std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string(),
    }
}
