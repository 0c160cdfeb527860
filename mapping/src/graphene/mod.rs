//! Asks a Graphene server which root each supervoxel belongs to, and checks every answer.
//!
//! Layer 1 is the supervoxels, layer 2 their connected groups within one chunk of the graph, and the top layer the roots.
//! An edit retires ids and makes new ones, so the voxels of an id never change.

mod address;
mod connection;
mod info;
mod pacing;
mod token;

use std::collections::HashMap;

pub use address::{GraphUrl, Timestamp};
use connection::{Body, Connection};
pub use info::Info;
pub use pacing::Pace;
use serde::Deserialize;
use serde_json::{Value, json};
pub use token::NamedBy;

use crate::Result;

/// The most ids in one request: supervoxels, and roots whose leaves are wanted.
const MOST_IDS: usize = 250_000;
const MOST_ROOTS: usize = 100;

/// One table of a server.
#[derive(Debug)]
pub struct Graph {
    server: Connection,
    /// What it says of itself.
    pub info: Info,
    /// When that was, by whichever clock is behind.
    opened_at: Timestamp,
}

/// The roots that edits have retired and made between two moments. One that came and went is in both lists.
#[derive(Debug, Deserialize)]
#[allow(missing_docs)]
pub struct Edits {
    pub old_roots: Vec<u64>,
    pub new_roots: Vec<u64>,
}

impl Graph {
    /// Reads its `info`.
    pub async fn open(url: &GraphUrl, named_by: NamedBy, pace: Pace) -> Result<Self> {
        let (server, now) = (Connection::new(url, named_by, pace)?, jiff::Timestamp::now());
        let reply = server.request("info", Body::None).await?;
        let info: Info = server.parse("info", &reply)?;
        if info.ocdbt_seg {
            return Err(
                server.error("its info sets ocdbt_seg, so its supervoxels are in a store that skelfleet cannot read")
            );
        } else if !info.is_sound() {
            return Err(server.error("its info has no sound spatial_bit_masks, n_bits_for_layer_id or cv_mip"));
        }
        // If this machine's clock is ahead, edits that are yet to come would count as past.
        let now = reply.date.filter(|date| date.as_second() < now.as_second()).unwrap_or(now);
        let opened_at = Timestamp::from_seconds(Timestamp(now).seconds()).unwrap_or(Timestamp(now));
        Ok(Self { server, info, opened_at })
    }

    /// The moment that a job is to see: `asked`, or else now. It must lie in the graph's past.
    pub async fn pin(&self, asked: Option<Timestamp>) -> Result<Timestamp> {
        let Some(asked) = asked else { return Ok(self.opened_at) };
        let oldest: Value = self.server.json("oldest_timestamp", Body::None).await?;
        match oldest["iso"].as_str().and_then(|iso| iso.parse::<Timestamp>().ok()) {
            _ if asked > self.opened_at => {
                Err(format!("--timestamp {asked} is in the future, so edits could still change it"))
            }
            Some(oldest) if asked < oldest => {
                Err(format!("--timestamp {asked} is before its graph was built, at {oldest}"))
            }
            _ => Ok(asked),
        }
        .map_err(|cause| self.server.error(cause))
    }

    /// Each id's ancestor, unchecked.
    async fn ancestors(&self, ids: &[u64], at: Timestamp, query: &str) -> Result<Vec<u64>> {
        let (path, mut found) = (format!("roots_binary?timestamp={}{query}", at.seconds()), Vec::new());
        for ids in ids.chunks(MOST_IDS) {
            let packed = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
            let reply = self.server.request(&path, Body::Ids(packed)).await?.bytes;
            if reply.len() != size_of_val(ids) {
                return Err(self.server.error(format!("it answers {} ids with {} bytes", ids.len(), reply.len())));
            }
            found.extend(reply.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
        }
        Ok(found)
    }

    async fn in_layer(&self, layer: u64, ids: &[u64], at: Timestamp, query: &str) -> Result<Vec<Option<u64>>> {
        let check = |(id, found): (&u64, u64)| match found {
            0 => Ok(None),
            _ if self.info.layer(found) == layer => Ok(Some(found)),
            _ => Err(self.server.error(format!(
                "it maps {id} to {found}, which is not of layer {layer}; its graph may not have existed at {at}"
            ))),
        };
        ids.iter().zip(self.ancestors(ids, at, query).await?).map(check).collect()
    }

    /// Each supervoxel's root, or `None` if the graph does not know it.
    pub async fn roots(&self, supervoxels: &[u64], at: Timestamp) -> Result<Vec<Option<u64>>> {
        self.in_layer(self.info.root_layer(), supervoxels, at, "").await
    }

    pub(crate) async fn layer_2(&self, supervoxels: &[u64], at: Timestamp) -> Result<Vec<Option<u64>>> {
        self.in_layer(2, supervoxels, at, "&stop_layer=2").await
    }

    /// Refuses an id that is not a root at that moment, and says when it was one.
    pub async fn check_roots(&self, roots: &[u64], at: Timestamp) -> Result<()> {
        if let Some(id) = roots.iter().find(|&&id| self.info.layer(id) != self.info.root_layer()) {
            return Err(self
                .server
                .error(format!("label {id} is no root id, since it is of layer {}", self.info.layer(*id))));
        }
        let (path, body) =
            (format!("is_latest_roots?timestamp={}", at.seconds()), |ids| Body::Json(json!({"node_ids": ids})));
        let answer: Value = self.server.json(&path, body(roots)).await?;
        let Some(other) = (0..roots.len()).find(|&number| answer["is_latest"][number] != true) else { return Ok(()) };
        let made: Value = self.server.json("root_timestamps", body(&roots[other..=other])).await.unwrap_or_default();
        // Servers keep times to the millisecond.
        let made = made["timestamp"][0].as_f64().and_then(|seconds| Timestamp::from_seconds(seconds + 1e-3));
        let cure = made.map(|made| format!("; `--timestamp {made}` traces it as it was made")).unwrap_or_default();
        Err(self.server.error(format!("label {} is not a root at {at}{cure}", roots[other])))
    }

    /// The ids of layer 2 that make up each root.
    pub async fn leaves(&self, roots: &[u64]) -> Result<Vec<Vec<u64>>> {
        let mut all = Vec::new();
        for roots in roots.chunks(MOST_ROOTS) {
            let body = Body::Json(json!({"node_ids": roots}));
            let mut found: HashMap<u64, Vec<u64>> = self.server.json("node/leaves_many?stop_layer=2", body).await?;
            for root in roots {
                let is_sound =
                    |leaves: &Vec<u64>| !leaves.is_empty() && leaves.iter().all(|&id| self.info.layer(id) == 2);
                let leaves = found.remove(root).filter(is_sound);
                all.push(leaves.ok_or_else(|| self.server.error(format!("it gives no ids of layer 2 for {root}")))?);
            }
        }
        Ok(all)
    }

    /// What was edited between two moments.
    pub async fn edits(&self, past: Timestamp, future: Timestamp) -> Result<Edits> {
        let path = format!("delta_roots?timestamp_past={}&timestamp_future={}", past.seconds(), future.seconds());
        self.server.json(&path, Body::None).await
    }

    /// For each id of layer 2, its root after these edits, or `None` if they retired it.
    pub async fn successors(&self, ids: &[u64], edits: &Edits, at: Timestamp) -> Result<Vec<Option<u64>>> {
        let mut made: std::collections::HashSet<_> = edits.new_roots.iter().collect();
        edits.old_roots.iter().for_each(|root| _ = made.remove(root));
        Ok(self.ancestors(ids, at, "").await?.into_iter().map(|root| made.contains(&root).then_some(root)).collect())
    }
}
