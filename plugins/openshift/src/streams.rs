//! What an ImageStream says of its tags.

use orchestrate_sdk::kubernetes::Condition;
use orchestrate_sdk::prelude::*;

use crate::images::Image;
use crate::kinds::IMAGE;

/// Tags of one stream may follow each other in a ring.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Tag<'a> {
    stream: Field<'a>,
    pub spec: Field<'a>,
    status: Field<'a>,
}

impl<'a> Tag<'a> {
    /// `stream` is a live body.
    pub fn of(stream: Field<'a>, name: &str) -> Self {
        let find = |path, key| stream.at(path).items().find(|tag| tag.get(key).is(name)).unwrap_or_default();
        Self { stream, spec: find("spec.tags", "name"), status: find("status.tags", "tag") }
    }

    pub fn name(self) -> &'a str {
        self.spec.get("name").scalar()
    }

    pub fn is_imported(self) -> bool {
        self.spec.at("from.kind").is("DockerImage") && !self.spec.get("reference").is_true()
    }

    /// Whether its image is from the present version of its spec. An earlier image stays until there is a new one.
    pub fn is_current(self) -> bool {
        self.status.get("items").items().next().is_some_and(|item| self.is_about_spec(item))
    }

    pub fn is_about_spec(self, entry: Field) -> bool {
        entry.get("generation").integer().is_none_or(|it| Some(it) >= self.spec.get("generation").integer())
    }

    /// Why the last import failed, which may have been for an earlier spec.
    pub fn failure(self) -> Option<Condition<'a>> {
        import_failure(self.status)
    }

    pub fn latest(self) -> Option<&'a str> {
        self.status.at("items.0.dockerImageReference").text()
    }

    /// When it got its latest image.
    pub fn filled_at(self) -> Option<&'a str> {
        self.status.at("items.0.created").text()
    }

    /// None for an image that is only referred to.
    pub fn digest(self) -> Option<&'a str> {
        self.status.at("items.0.image").text().filter(|digest| !digest.is_empty())
    }

    /// Whether its latest image is in the cluster's own registry.
    pub fn is_pushed(self) -> bool {
        let repository = self.latest().and_then(|image| image.split('@').next());
        repository.is_some_and(|repository| self.stream.at("status.dockerImageRepository").is(repository))
    }

    /// Whether a pull spec names its latest image.
    pub fn is(self, image: &str) -> bool {
        names(self.status.at("items.0"), image)
    }

    pub fn has_had(self, image: &str) -> bool {
        self.status.get("items").items().any(|item| names(item, image))
    }

    /// Whether any tag of its stream has had that image.
    pub fn is_beside(self, image: &str) -> bool {
        self.stream.all("status.tags[].items[]").into_iter().any(|item| names(item, image))
    }

    /// The stream and the tag that it is a copy of. The stream is None for its own, whose tag it follows for good.
    pub fn source(self) -> Option<(Option<Image>, &'a str)> {
        let from = self.spec.get("from");
        let name = from.get("name").text().filter(|_| from.get("kind").is("ImageStreamTag"))?;
        let Some((stream, tag)) = name.split_once(':') else { return Some((None, name)) };
        let own = self.stream.get("metadata");
        let namespace = from.get("namespace").text().filter(|it| !it.is_empty()).or(own.get("namespace").text());
        let is_own = own.get("name").is(stream) && namespace == own.get("namespace").text();
        let image = Image { namespace: namespace.map(Into::into), stream: stream.into(), tag: Some(tag.into()) };
        Some(((!is_own).then_some(image), tag))
    }

    /// The tag of its own stream from which it gets its images.
    fn origin(self) -> Self {
        (0..LONGEST_CHAIN).fold(self, |tag, _| match tag.source() {
            Some((None, name)) => Self::of(tag.stream, name),
            _ => tag,
        })
    }
}

/// Among the conditions of a tag's status, or of an ImageStreamTag.
pub(crate) fn import_failure(holder: Field<'_>) -> Option<Condition<'_>> {
    holder.get("conditions").items().map(Condition::read).find(|it| it.kind == "ImportSuccess" && it.is_false())
}

/// The registry in a pull spec depends on the tag's reference policy, and its digest does not.
fn names(item: Field, image: &str) -> bool {
    item.get("dockerImageReference").is(image)
        || image.rsplit_once('@').is_some_and(|(_, digest)| item.get("image").is(digest))
}

/// What a build or a trigger would get from a tag now.
#[derive(Clone, Copy)]
pub(crate) enum Supply<'a> {
    /// The stream may not be read, or the image is named by its digest.
    Unknown,
    Importing,
    /// The tag has no image, or there is no such stream.
    Missing(Tag<'a>),
    Has(Tag<'a>),
}

pub(crate) fn supply<'a>(seen: &'a Observation, image: &Image) -> Result<Supply<'a>> {
    let Some(name) = &image.tag else { return Ok(Supply::Unknown) };
    let streams =
        seen.lookup(Query::new(IMAGE, "ImageStream").within(image.namespace.as_deref()).named(&image.stream))?;
    let tag = Tag::of(streams.first().map(Resource::live).unwrap_or_default(), name);
    let origin = tag.origin();
    Ok(match () {
        () if !streams.is_known() => Supply::Unknown,
        () if origin.is_imported() && !origin.is_current() && origin.failure().is_none() => Supply::Importing,
        () if tag.latest().is_none() => Supply::Missing(tag),
        () => Supply::Has(tag),
    })
}
