//! What a chart gives on a cluster: the stored rendering where nothing has changed, and else what Helm would install.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::{Name, Problem, shell_word};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::command::Sample;
use super::derived::News;
use super::drawn::Drawn;
use super::relay::Scene;
use super::values::rounded;
use super::{Release, defined_kinds, drawn};
use crate::backend::ClusterReader;
use crate::backend::api::ServedKind;
use crate::object::{name_of, text_at, with_string_data};
use crate::release::{
    HandEdits, HelmRelease, Lookup, Lookups, Manifest, Occasion, Rendering, is_set_by_another, values_of,
};
use crate::render::side_by_side;

pub(super) struct Live<'a> {
    release: &'a Release,
    scene: Scene,
}

impl<'a> Live<'a> {
    /// `coming` are the kinds that the run adds.
    pub fn new(release: &'a Release, cluster: &Arc<ClusterReader>, coming: &[Arc<ServedKind>]) -> Self {
        let (name, namespace) = (release.name.clone(), release.settings.namespace.clone());
        let (kinds, (last_manifest, hidden, integers)) = (cluster.kinds(), Default::default());
        let scene = Scene {
            cluster: cluster.clone(),
            kinds,
            release: name,
            namespace,
            revision: 1,
            last_manifest,
            hidden,
            integers,
        };
        let mut live = Self { release, scene };
        live.add_kinds(coming.iter().cloned());
        live
    }

    fn add_kinds(&mut self, kinds: impl IntoIterator<Item = Arc<ServedKind>>) {
        for kind in kinds {
            if !self.scene.kinds.iter().any(|it| it.kind == kind.kind && it.api_version() == kind.api_version()) {
                self.scene.kinds.push(kind);
            }
        }
    }

    pub fn render(mut self) -> Result<Rendering, Problem> {
        let Scene { cluster, release: name, namespace, .. } = self.scene.clone();
        let (stored, theirs) = cluster.release(&name, &namespace)?;
        // A record that manifests have emptied tells nothing.
        let theirs = theirs.filter(|it| !it.manifests.is_empty());
        match (theirs, stored) {
            (Some(theirs), stored) => {
                Ok(Rendering { follows: stored.map(|it| it.0.id).unwrap_or_default(), ..self.after_helm(&theirs)? })
            }
            (None, Some((stored, deployed))) => self.after(stored, deployed),
            (None, None) => self.first(),
        }
    }

    /// `deployed` is the id of the last rendering that was applied whole.
    fn after(&mut self, stored: Rendering, deployed: Option<String>) -> Result<Rendering, Problem> {
        let is_installed = stored.occasion != Occasion::Install || deployed.is_some();
        let is_same = stored.inputs == self.release.digest();
        let is_deployed = deployed.as_ref() == Some(&stored.id);
        // Sent together, these take one round trip. Whoever needs one that fails will ask again.
        let secrets = stored
            .manifests
            .iter()
            .filter(|it| it.text.contains("Secret"))
            .filter_map(|it| self.lookup_of(it.object()));
        let secrets = Vec::from_iter(secrets.filter(|it| it.kind == "Secret"));
        let wanted = BTreeSet::from_iter(stored.lookups.iter().map(|it| &it.0).chain(&secrets));
        self.scene.cluster.read_all(wanted.into_iter()).ok();
        // Once it has been applied, a Secret that differs from it has a password that somebody has changed.
        // That is not so of a hook, which may be of another occasion.
        let earlier = self.with_live_secrets(&stored.manifests, &stored.hand_edits, |manifest, wanted, live| {
            let in_use = values_of(live);
            let is_edited = |(key, value)| in_use.get(key) != Some(&value) && is_set_by_another(live, key);
            (is_deployed && !manifest.is_hook) || values_of(wanted).into_iter().any(is_edited)
        })?;
        self.scene.integers = stored.integers.clone();
        let is_untouched = earlier.iter().zip(&stored.manifests).all(|(live, stored)| live.text == stored.text);
        if is_same
            && is_untouched
            && stored.surroundings == self.surroundings(&stored)
            && self.are_answers_the_same(&stored)?
        {
            return Ok(stored);
        }
        self.scene.revision = stored.revision + u64::from(!is_same && is_installed);
        self.follow(&stored.manifests);
        let (definitions, mut sample) = self.sample()?;
        let is_same = is_same || stored.merged_inputs == self.merged_inputs(&sample.release);
        if is_same && self.scene.revision != stored.revision {
            self.scene.revision = stored.revision;
            sample = self.release.dry_run(&self.scene)?;
        }
        let is_as_stored = |sample: &Sample| {
            let objects = sample.release.manifests.iter().map(Manifest::object);
            definitions == stored.definitions && objects.eq(stored.manifests.iter().map(Manifest::object))
        };
        if is_same {
            let fresh = sample.release.manifests.clone();
            let subjects = &self.keep_drawn(&mut sample, &earlier)? - &stored.subjects;
            let passwords = self.new_passwords(&sample, &stored)?;
            News { subjects, passwords }.renew(&mut sample.release.manifests, &fresh);
            if is_as_stored(&sample) {
                return Ok(stored);
            }
        }
        let has_only_new_passwords = is_same
            && is_deployed
            && !is_untouched
            && beside_secrets(&sample.release.manifests) == beside_secrets(&stored.manifests);
        let occasion = match (has_only_new_passwords, is_installed) {
            (true, _) => Occasion::Adoption,
            (_, true) => Occasion::Upgrade,
            _ => Occasion::Install,
        };
        Ok(Rendering { follows: stored.id, ..self.rendering(definitions, sample, occasion) })
    }

    fn after_helm(&mut self, theirs: &HelmRelease) -> Result<Rendering, Problem> {
        let Scene { release: name, namespace, .. } = self.scene.clone();
        // `helm upgrade` would reuse them this once. A later run of ours would not, and would then drop them all.
        if self.release.values.is_empty() && theirs.has_values {
            let problem =
                Problem::error(format!("Helm release {namespace}/{name} has values, and this run gives none"));
            return Err(problem.hint(format!(
                "save them with `helm get values {name} -n {namespace} --revision {} -o yaml > {name}.yaml`, and add `--values {name}.yaml`", theirs.revision
            )));
        }
        self.follow(&theirs.manifests);
        self.scene.revision = theirs.newest_revision + 1;
        let (definitions, mut next) = self.sample()?;
        if let Some((key, number)) = rounded(&theirs.values, &next.release.values) {
            let problem =
                Problem::error(format!("the value {key} of Helm release {namespace}/{name} has lost its last digits"));
            let flag = shell_word(&format!("{key}={number}"));
            return Err(problem.hint(format!("`helm get values` rounds so large a number; add --value {flag}")));
        }
        self.scene.integers = self.misprinted(&next.release.manifests, &theirs.manifests);
        if !self.scene.integers.is_empty() {
            next = self.release.dry_run(&self.scene)?;
        }
        if !next.release.has_inputs_of(theirs) {
            return Ok(self.rendering(definitions, next, Occasion::Upgrade));
        }
        self.scene.revision = theirs.rendered_as;
        let mut sample = self.release.dry_run(&self.scene)?;
        self.keep_drawn(
            &mut sample,
            &self.with_live_secrets(&theirs.manifests, &HandEdits::default(), |_, _, _| true)?,
        )?;
        // Helm's record lacks the chart's dependencies, so a change in one shows only here.
        let is_as_deployed = theirs.is_deployed
            && theirs.newest_revision == theirs.revision
            && beside_secrets(&sample.release.manifests) == beside_secrets(&theirs.manifests);
        Ok(self.rendering(definitions, sample, if is_as_deployed { Occasion::Adoption } else { Occasion::Upgrade }))
    }

    /// The keys of the integers that `ours` shows as floats, and Helm's own manifest does not. They were given with
    /// `--set`, which the file from `helm get values` does not say.
    fn misprinted(&self, ours: &[Manifest], theirs: &[Manifest]) -> BTreeSet<String> {
        let text = |manifests: &[Manifest]| -> String {
            let secrets = manifests.iter().filter(|it| it.text.contains("Secret"));
            let decoded = secrets.map(|it| with_string_data(it.object().clone())["stringData"].to_string());
            manifests.iter().map(|it| it.text.clone()).chain(decoded).collect()
        };
        let (ours, theirs) = (text(ours), text(theirs));
        let is_misprinted = |number: i64| {
            let rust = format!("{number:e}");
            let (digits, exponent) = rust.split_once('e').unwrap_or_default();
            let go = format!("{digits}e+{exponent:0>2}");
            ours.matches(&go).count() > theirs.matches(&go).count()
        };
        self.release.values.integers().into_iter().filter(|it| is_misprinted(it.1)).map(|it| it.0).collect()
    }

    /// The values of what the chart looks up, where that has changed since `stored`.
    fn new_passwords(&self, sample: &Sample, stored: &Rendering) -> Result<Vec<Vec<u8>>, Problem> {
        let (own, before) = (self.own_objects(&stored.manifests), Lookups::from_iter(stored.lookups.iter().cloned()));
        let changed = sample.lookups.iter().filter(|(it, answer)| holds_values(it) && before.get(it) != Some(answer));
        let mut passwords = Vec::new();
        for (lookup, _) in changed {
            let Some(live) = self.scene.cluster.read(lookup)? else { continue };
            let old = own.get(&lookup.subject()).copied().map(values_of).unwrap_or_default();
            let new = values_of(&live).into_iter().filter(|(key, value)| old.get(key) != Some(value));
            passwords.extend(new.filter_map(|(_, value)| match lookup.kind.as_str() {
                "Secret" => BASE64_STANDARD.decode(value).ok(),
                _ => Some(value.into()),
            }));
        }
        Ok(passwords)
    }

    /// Each Secret with other values on the cluster is as it is there, if `is_wanted` accepts it with both its objects.
    /// One that is lost has the values that the last rollback kept in it.
    fn with_live_secrets(
        &self,
        manifests: &[Manifest],
        edits: &HandEdits,
        is_wanted: impl Fn(&Manifest, &Value, &Value) -> bool,
    ) -> Result<Vec<Manifest>, Problem> {
        let mut updated = manifests.to_vec();
        let secrets = manifests.iter().zip(&mut updated).filter(|(it, _)| it.text.contains("Secret"));
        let secrets = secrets.filter_map(|(manifest, copy)| {
            let object = Some(manifest.object()).filter(|it| it["kind"] == "Secret")?;
            Some((self.lookup_of(object)?, object, copy))
        });
        let secrets = Vec::from_iter(secrets);
        let found = self.scene.cluster.read_all(secrets.iter().map(|it| &it.0))?;
        for ((lookup, wanted, manifest), live) in secrets.into_iter().zip(found) {
            if let Some(kept) = edits.as_kept(&lookup.subject(), wanted).filter(|_| live.is_none()) {
                *manifest = manifest.holding(&with_string_data(kept));
            }
            let live = live.filter(|live| is_wanted(manifest, wanted, live)).map(with_string_data);
            if let Some(live) = live.filter(|live| !has_values_of(live, wanted)) {
                *manifest = manifest.holding(&live);
            }
        }
        Ok(updated)
    }

    /// The objects may be there all the same: from a pipe, from Argo CD, or kept by a deletion.
    fn first(&mut self) -> Result<Rendering, Problem> {
        let (definitions, mut sample) = self.sample()?;
        let mut found = Vec::new();
        for manifest in &sample.release.manifests {
            // Helm has asked for all but hooks, so those take no request.
            let lookup =
                self.lookup_of(manifest.object()).filter(|it| sample.lookups.contains_key(it) || holds_values(it));
            let live = lookup.map(|it| self.scene.cluster.read(&it)).transpose()?.flatten();
            found.extend(live.map(|live| (manifest, with_string_data(live))));
        }
        let is_running =
            |live: &Value| live["metadata"]["namespace"].is_string() && live["spec"]["template"].is_object();
        let occasion =
            if found.iter().any(|(_, live)| is_running(live)) { Occasion::Upgrade } else { Occasion::Install };
        let earlier = Vec::from_iter(found.into_iter().map(|(manifest, live)| manifest.holding(&live)));
        if occasion == Occasion::Upgrade {
            self.scene.revision = 2;
            sample = self.release.dry_run(&self.scene)?;
        }
        if !earlier.is_empty() {
            self.keep_drawn(&mut sample, &earlier)?;
        }
        Ok(self.rendering(definitions, sample, occasion))
    }

    fn follow(&mut self, manifests: &[Manifest]) {
        let names = manifests.iter().filter(|it| !it.is_hook).filter_map(|it| self.lookup_of(it.object()));
        self.scene.last_manifest = names.map(|it| format!("---\n{}\n", it.as_object())).collect();
    }

    /// Also returns the files of the CRDs, which Helm installs before it renders.
    fn sample(&mut self) -> Result<(Vec<String>, Sample), Problem> {
        let (chart, skips) = (&self.release.chart, self.release.settings.skip_crds);
        let mut definitions: Vec<_> = chart.definitions().filter(|_| !skips).cloned().collect();
        if !definitions.is_empty() {
            let (served, own) = (self.scene.kinds.len(), definitions.iter().filter(|name| name.starts_with("crds/")));
            self.add_kinds(defined_kinds(own.filter_map(|name| chart.source(name))));
            let wanted = self.release.with_definitions(&self.scene)?;
            self.scene.kinds.truncate(served);
            definitions.retain(|name| chart.source(name).is_some_and(|it| wanted.contains(it.text.trim())));
        }
        self.add_kinds(defined_kinds(definitions.iter().filter_map(|name| chart.source(name))));
        Ok((definitions, self.release.dry_run(&self.scene)?))
    }

    /// Returns whom the chart's certificates are for, where that is not drawn too.
    fn keep_drawn(&self, sample: &mut Sample, earlier: &[Manifest]) -> Result<BTreeSet<String>, Problem> {
        if ["{{now", "{{ now", "{{- now", "(now", "= now"].iter().any(|call| self.release.chart.mentions(call)) {
            // A time in whole seconds differs only between renderings that are that far apart.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        // A checksum of a password that was drawn at the install is no longer that of the password that is looked up.
        let hidden = earlier.iter().filter_map(|it| Some(self.lookup_of(it.object())?.subject())).collect();
        let unseen = Scene { hidden, revision: 1, ..self.scene.clone() };
        let scenes = [&self.scene, &unseen, &unseen];
        let scenes = &scenes[..if self.release.chart.mentions("lookup") { 3 } else { 1 }];
        let mut others = side_by_side(scenes, |scene| self.release.dry_run(scene)).into_iter();
        let second = others.next().transpose()?;
        let subjects = second.as_ref().map(|it| &it.subjects & &sample.subjects).unwrap_or_default();
        let others: Vec<_> = second.into_iter().chain(others.flatten()).map(|it| it.release.manifests).collect();
        let others: Vec<BTreeMap<_, _>> = others.iter().map(|it| drawn::by_place(it).into_iter().collect()).collect();
        let by_place: BTreeMap<_, _> = drawn::by_place(earlier).into_iter().collect();
        let identity =
            |manifest: &Manifest, object: &Value| (manifest.is_hook, self.lookup_of(object).map(|it| it.subject()));
        let by_name: BTreeMap<_, _> =
            earlier.iter().map(|it| (it, it.object())).map(|(it, object)| (identity(it, object), object)).collect();

        let (mut drawn, mut versions) = (Drawn::default(), Vec::new());
        for (place, manifest) in drawn::by_place(&sample.release.manifests) {
            let (first, other) = (manifest.object(), |at: usize| Some(others.get(at)?.get(&place)?.object()));
            let second = other(0).unwrap_or(first);
            let earlier = match name_of(first) == name_of(second) {
                true => by_name.get(&identity(manifest, first)).copied(),
                false => by_place.get(&place).map(|it| it.object()).filter(|it| it["kind"] == first["kind"]),
            };
            let earlier = earlier.unwrap_or(&Value::Null);
            // A new object may share a password with one that comes after it.
            drawn.keep(first, second, earlier);
            versions.push((manifest, first, second, other(1).zip(other(2)), earlier));
        }
        let mut kept = Vec::new();
        for (manifest, first, second, unseen, earlier) in versions {
            let mut object = drawn.keep(first, second, earlier);
            if let Some((third, fourth)) = unseen.filter(|_| first["kind"] != "Secret") {
                drawn::keep_checksums(&mut object, [third, fourth], earlier);
            }
            kept.push(if object == *first { manifest.clone() } else { manifest.holding(&object) });
        }
        // Some charts make a Secret only where they find none. It must not be pruned for having been found.
        let present: BTreeSet<_> = kept.iter().map(|it| identity(it, it.object())).collect();
        let unseen: BTreeSet<_> =
            others.get(1).into_iter().flatten().map(|(_, it)| identity(it, it.object())).collect();
        let is_dropped = |it: &&Manifest| {
            let identity = identity(it, it.object());
            unseen.contains(&identity)
                && !present.contains(&identity)
                && sample.lookups.keys().any(|it| Some(it.subject()) == identity.1)
        };
        kept.extend(earlier.iter().filter(is_dropped).cloned());
        sample.release.manifests = kept;
        Ok(subjects)
    }

    fn rendering(
        &self,
        definitions: Vec<String>,
        Sample { release, mut lookups, subjects }: Sample,
        occasion: Occasion,
    ) -> Rendering {
        // Helm reads the chart's own objects to see whose they are. Only those that hold values matter to a template.
        let looks_up = self.release.chart.mentions("lookup");
        let own = self.own_objects(&release.manifests);
        let matters = |it: &Lookup| holds_values(it) || !own.contains_key(&it.subject());
        lookups.retain(|lookup, _| looks_up && matters(lookup));
        let rendering = Rendering {
            chart: self.release.chart.name().into(),
            inputs: self.release.digest(),
            merged_inputs: self.merged_inputs(&release),
            definitions,
            lookups: Vec::from_iter(lookups),
            subjects,
            integers: self.scene.integers.clone(),
            ..Rendering::of(release, occasion)
        };
        Rendering { surroundings: self.surroundings(&rendering), ..rendering }
    }

    fn merged_inputs(&self, release: &HelmRelease) -> String {
        self.release.digest_with(&release.values.to_string())
    }

    /// A digest of all else that the templates may go by: the chart's other files, the version, and the APIs that it names.
    fn surroundings(&self, rendering: &Rendering) -> String {
        let Release { chart, values, .. } = self.release;
        let own = self.release.kinds_of(rendering);
        let mut groups = BTreeMap::<&str, BTreeSet<String>>::new();
        for kind in self.scene.kinds.iter().chain(&own) {
            groups.entry(&kind.group).or_default().insert(format!("{}/{}", kind.version, kind.kind));
        }
        let values = values.meaning();
        groups.retain(|group, _| values.contains(group) || chart.mentions(group));
        let digest: Sha256 = chart.digest(false).chain_update(text_at(&self.scene.cluster.version, "/gitVersion"));
        hex::encode(digest.chain_update(serde_json::json!(groups).to_string()).finalize())
    }

    /// One of the chart's own objects has appeared or changed because the rendering was applied, which is no news.
    fn are_answers_the_same(&self, stored: &Rendering) -> Result<bool, Problem> {
        if stored.lookups.is_empty() {
            return Ok(true);
        }
        let (own, lookups) = (self.own_objects(&stored.manifests), Lookups::from_iter(stored.lookups.iter().cloned()));
        let answers = self.scene.cluster.read_all(lookups.keys())?;
        Ok(lookups.iter().zip(answers).all(|((lookup, digest), found)| match (own.get(&lookup.subject()), found) {
            (Some(wanted), Some(live)) => has_values_of(&with_string_data(live), wanted),
            (Some(_), None) => true,
            (None, found) => Lookup::digest(found.as_ref()) == *digest,
        }))
    }

    fn own_objects<'m>(&self, manifests: &'m [Manifest]) -> BTreeMap<Name, &'m Value> {
        let objects = manifests.iter().map(Manifest::object);
        objects.filter_map(|object| Some((self.lookup_of(object)?.subject(), object))).collect()
    }

    /// None for what is no object, or of no kind that is served.
    fn lookup_of(&self, object: &Value) -> Option<Lookup> {
        let (Name { kind, namespace, name, .. }, api_version) = (name_of(object), text_at(object, "/apiVersion"));
        let served = self.scene.kinds.iter().find(|it| it.kind == kind && it.api_version() == api_version)?;
        let namespace = served.namespaced.then(|| namespace.unwrap_or_else(|| self.scene.namespace.clone()));
        (!name.is_empty()).then(|| Lookup { api_version: api_version.into(), kind, namespace, name })
    }
}

fn beside_secrets(manifests: &[Manifest]) -> BTreeSet<String> {
    manifests.iter().map(Manifest::object).filter(|it| it["kind"] != "Secret").map(|it| it.to_string()).collect()
}

fn holds_values(lookup: &Lookup) -> bool {
    matches!(lookup.kind.as_str(), "Secret" | "ConfigMap")
}

/// An empty one is for a controller to fill.
fn has_values_of(live: &Value, wanted: &Value) -> bool {
    ["data", "stringData"].iter().all(|field| {
        let mut given = wanted[field]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| it.as_str().is_some_and(|it| !it.is_empty()));
        given.all(|(key, value)| live[field][key] == *value)
    })
}
