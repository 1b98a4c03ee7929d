//! Renders charts with the user's `helm`.

mod chart;
mod command;
mod derived;
mod drawn;
mod live;
mod relay;
mod values;

use std::sync::Arc;

use orchestrate_core::{Problem, Source};
use orchestrate_input::{Scalars, documents};
use sha2::Digest;

pub(super) use self::chart::Chart;
pub(crate) use self::chart::{CHART, is_archive};
use self::live::Live;
pub(crate) use self::values::ValueSource;
pub(super) use self::values::Values;
use crate::backend::api::ServedKind;
use crate::backend::{ClusterReader, kinds_defined_by};
use crate::release::{Manifest, Rendering};

const DEFINITION: &str = "CustomResourceDefinition";

/// What an input says about its charts.
#[derive(Clone, Default)]
pub(crate) struct ChartSettings {
    pub context: String,
    pub namespace: String,
    pub release: Option<String>,
    pub values: Vec<ValueSource>,
    pub skip_crds: bool,
    /// These two stand in for a cluster's.
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    pub may_connect: bool,
}

/// A chart with its values, under one name.
pub(super) struct Release {
    pub name: String,
    pub chart: Chart,
    pub values: Arc<Values>,
    pub settings: ChartSettings,
}

pub(super) struct Rendered {
    /// Each with whether it is from a `crds` folder.
    pub sources: Vec<(Arc<Source>, bool)>,
    /// Those that its CRDs define.
    pub kinds: Vec<Arc<ServedKind>>,
    /// None with no cluster.
    pub stored: Option<Rendering>,
}

impl Release {
    /// `coming` are the kinds that the run adds.
    pub fn render(
        &self,
        cluster: Option<&Arc<ClusterReader>>,
        coming: &[Arc<ServedKind>],
    ) -> Result<Rendered, Problem> {
        if let Some(cluster) = cluster {
            let rendering = Live::new(self, cluster, coming).render()?;
            let sources = self.sources(&rendering.definitions, &rendering.manifests).collect();
            return Ok(Rendered { sources, kinds: self.kinds_of(&rendering), stored: Some(rendering) });
        }
        let render = |kinds: &[_]| self.template(kinds).map(|it| Vec::from_iter(self.sources(&[], &it)));
        let mut sources = render(coming)?;
        // Helm installs what is in `crds` before it renders.
        let own = defined_kinds(sources.iter().filter(|(_, is_definition)| *is_definition).map(|it| it.0.clone()));
        if own.iter().any(|kind| !coming.contains(kind) && self.mentions(&kind.group)) {
            sources = render(&[coming, &own].concat())?;
        }
        Ok(Rendered { kinds: defined_kinds(sources.iter().map(|it| it.0.clone())), sources, stored: None })
    }

    fn kinds_of(&self, rendering: &Rendering) -> Vec<Arc<ServedKind>> {
        let mut kinds = defined_kinds(rendering.definitions.iter().filter_map(|name| self.chart.source(name)));
        let rendered = rendering.manifests.iter().filter(|it| it.text.contains(DEFINITION)).map(Manifest::object);
        kinds.extend(rendered.filter(|it| it["kind"] == DEFINITION).flat_map(kinds_defined_by));
        kinds
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.values.meaning().contains(text) || self.chart.mentions(text)
    }

    /// Of the chart and the values as they were given.
    fn digest(&self) -> String {
        let defaults = self.chart.source(chart::VALUES).map(|it| it.text.replace("\r\n", "\n")).unwrap_or_default();
        self.digest_with(&(self.values.meaning() + &defaults))
    }

    fn digest_with(&self, values: &str) -> String {
        let digest = self.chart.digest(true).chain_update([u8::from(self.settings.skip_crds)]);
        hex::encode(digest.chain_update(values).finalize())
    }

    fn sources(&self, definitions: &[String], manifests: &[Manifest]) -> impl Iterator<Item = (Arc<Source>, bool)> {
        let rendered = manifests.iter().map(|Manifest { template, text, .. }| {
            // The lines are those of the output, which are not the template's.
            let name = format!("{} (as rendered)", self.chart.describe(template));
            (Source::from_text(name, text), !template.contains("templates/"))
        });
        definitions.iter().filter_map(|name| Some((self.chart.source(name)?, true))).chain(rendered)
    }
}

/// The kinds that the CRDs in some sources define.
fn defined_kinds(sources: impl Iterator<Item = Arc<Source>>) -> Vec<Arc<ServedKind>> {
    let sources = sources.filter(|source| source.text.contains(DEFINITION));
    let objects = sources.flat_map(|source| documents(&source, Scalars::Typed).0).map(|it| it.value);
    objects.filter(|it| it["kind"] == DEFINITION).flat_map(|it| kinds_defined_by(&it)).collect()
}
