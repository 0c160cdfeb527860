//! The `skeletons` key of a precomputed volume's `info`, by which viewers find the result.

use merge::PROPERTIES_FOLDER;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use store::{Location, Store};
use volume::Format;

use crate::{Error, Result, Spec};

const KEY: &str = "skeletons";
/// Neuroglancer reads a volume's own properties, but not those of the skeletons that it points at.
const PROPERTIES_KEY: &str = "segment_properties";

/// What became of the volume's `skeletons` key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// The job was not meant to touch it.
    Untouched,
    /// It names this result.
    Set,
    /// It names this other folder, and was left so.
    PointsElsewhere(String),
    /// It could not be set, for this reason. The result is whole all the same.
    Failed(String),
}

/// The relative path from the volume to the skeleton folder.
pub(crate) fn key_for(spec: &Spec, out: &Location) -> Result<String> {
    let refuse = |problem: &str| Error::Flag("link", problem.into());
    let volume = &spec.source.location;
    if spec.source.format != Some(Format::Precomputed) || volume.is_read_only() {
        return Err(refuse("needs a precomputed volume that can be written to"));
    }
    if spec.graph().is_some() {
        return Err(refuse("cannot change the info of a Graphene server"));
    }
    let mut ancestors = std::iter::successors(Some(volume.clone()), Location::parent).enumerate();
    let key = ancestors.find_map(|(ups, ancestor)| Some("../".repeat(ups) + out.relative_to(&ancestor)?));
    key.ok_or_else(|| refuse("needs the skeletons on the same disk or in the same bucket as the volume"))
}

/// Points the volume at the result: if `--link` asked for it, or if the result is of the whole volume and all its own labels,
/// is in the usual place, and the key names nothing else. Also returns the key that this replaced.
pub(crate) async fn link(spec: &Spec, out: &Location, is_asked: bool) -> Result<(Link, Option<String>)> {
    let is_usual = spec.is_whole_volume()
        && spec.forge.labels.is_none()
        && spec.forge.mapping.is_none()
        && *out == spec.usual_out();
    let Some(key) = key_for(spec, out).ok().filter(|_| is_asked || is_usual) else {
        return Ok((Link::Untouched, None));
    };
    let properties = format!("{key}/{PROPERTIES_FOLDER}");
    let has_properties = Store::open(out).await?.head(&format!("{PROPERTIES_FOLDER}/info")).await?.is_some();
    let edit = edit_info(spec, out, |info, current| match current {
        Some(current) if spec.source.location.join(current) == *out => (Link::Set, None),
        Some(current) if !is_asked => (Link::PointsElsewhere(current.into()), None),
        _ => {
            remove_properties_of(current, info);
            info.insert(KEY.into(), key.into());
            if has_properties {
                info.entry(PROPERTIES_KEY).or_insert(properties.into());
            }
            (Link::Set, current.map(Into::into))
        }
    });
    edit.await
        .or_else(|error| if error.is_transient() { Err(error) } else { Ok((Link::Failed(error.to_string()), None)) })
}

/// Removes the key if it names this result. It never fails, so that a result can be deleted after its volume.
pub(crate) async fn unlink(spec: &Spec, out: &Location) {
    if key_for(spec, out).is_ok() {
        let unlink = |info: &mut Map<_, _>, current: Option<&str>| {
            if current.is_some_and(|current| spec.source.location.join(current) == *out) {
                remove_properties_of(current, info);
                info.shift_remove(KEY);
            }
        };
        edit_info(spec, out, unlink).await.ok();
    }
}

/// Removes the key for properties if they are those of these skeletons.
fn remove_properties_of(skeletons: Option<&str>, info: &mut Map<String, Value>) {
    if skeletons
        .is_some_and(|key| info.get(PROPERTIES_KEY).is_some_and(|it| *it == format!("{key}/{PROPERTIES_FOLDER}")))
    {
        info.shift_remove(PROPERTIES_KEY);
    }
}

/// Writes the `info` back only if it changed, and only if nobody else has meanwhile. Its other keys, its
/// headers and its access stay as they were.
async fn edit_info<T>(
    spec: &Spec,
    out: &Location,
    edit: impl FnOnce(&mut Map<String, Value>, Option<&str>) -> T,
) -> Result<T> {
    let volume = Store::open(&spec.source.location).await?;
    let damaged = |cause: String| Error::damaged(volume.location().join("info"), cause);
    let text = volume.get("info").await?.ok_or_else(|| damaged("it is absent".into()))?;
    let before: Map<String, Value> = serde_json::from_slice(&text).map_err(|cause| damaged(cause.to_string()))?;
    let mut after = before.clone();
    let result = edit(&mut after, before.get(KEY).and_then(Value::as_str).filter(|key| !key.is_empty()));
    if after != before {
        // The result's own `info` is new, and so has the access that a rewritten one would get.
        if volume.access_list("info").await? != Store::open(out).await?.access_list("info").await? {
            let problem = "has an ACL of its own, which a write would drop; add the key by hand";
            return Err(Error::Refused(format!("{} {problem}", volume.location().join("info"))));
        }
        volume.replace("info", &text, tasks::to_json(&after)).await?;
    }
    Ok(result)
}
