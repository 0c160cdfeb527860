//! Which shard and minishard hold an id.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/datasource/precomputed/sharded.md>.

use serde::{Deserialize, Serialize};
use store::Compression;

/// The `sharding` member of an `info` file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// The version of the format.
    #[serde(rename = "@type")]
    pub format: Format,
    /// How many low bits of an id the hash ignores.
    pub preshift_bits: u32,
    /// What spreads ids over the shards.
    pub hash: Hash,
    /// The lowest bits of the hash choose the minishard.
    pub minishard_bits: u32,
    /// The next bits choose the shard.
    pub shard_bits: u32,
    /// How each minishard's index is compressed.
    #[serde(default)]
    pub minishard_index_encoding: Encoding,
    /// How each value is compressed.
    #[serde(default)]
    pub data_encoding: Encoding,
}

/// The versions of the sharded format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// The only one so far.
    #[default]
    #[serde(rename = "neuroglancer_uint64_sharded_v1")]
    V1,
}

/// What spreads ids over the shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hash {
    /// The id itself.
    #[serde(rename = "identity")]
    Identity,
    /// The low 64 bits of MurmurHash3_x86_128 of the little-endian id, with seed 0.
    #[serde(rename = "murmurhash3_x86_128")]
    Murmur3,
}

/// How an index or a value is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// Not at all.
    #[default]
    Raw,
    /// With gzip.
    Gzip,
}

/// Where an id is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The number of the file.
    pub shard: u64,
    /// The number of the index within that file.
    pub minishard: u64,
}

/// Bit counts that the format does not allow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sharding has {0}")]
pub struct InvalidSpec(&'static str);

impl Hash {
    /// Hashes an id that is already shifted.
    pub fn of(self, id: u64) -> u64 {
        match self {
            Self::Identity => id,
            Self::Murmur3 => murmur3::murmur3_x86_128_of_slice(&id.to_le_bytes(), 0) as u64,
        }
    }
}

impl From<Encoding> for Compression {
    fn from(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Raw => Self::None,
            Encoding::Gzip => Self::Gzip,
        }
    }
}

impl Spec {
    /// Refuses bit counts that the format does not allow. Call it on a spec that comes from outside.
    pub fn validate(&self) -> Result<(), InvalidSpec> {
        if self.preshift_bits > 64 {
            Err(InvalidSpec("more than 64 preshift_bits"))
        } else if self.minishard_bits > 32 {
            Err(InvalidSpec("more than 32 minishard_bits"))
        } else if self.shard_bits > 64 - self.minishard_bits {
            Err(InvalidSpec("more than 64 shard_bits and minishard_bits together"))
        } else {
            Ok(())
        }
    }

    /// Where `id` is kept.
    pub fn place(&self, id: u64) -> Place {
        let low_bits = |value: u64, bits| value & !u64::MAX.unbounded_shl(bits);
        let hashed = self.hash.of(id.unbounded_shr(self.preshift_bits));
        Place {
            shard: low_bits(hashed.unbounded_shr(self.minishard_bits), self.shard_bits),
            minishard: low_bits(hashed, self.minishard_bits),
        }
    }

    /// The name of a shard's file.
    pub fn file_name(&self, shard: u64) -> String {
        format!("{shard:0digits$x}.shard", digits = self.shard_bits.div_ceil(4) as usize)
    }

    /// The size of the shard index, which starts each file. Offsets in a file count from its end.
    pub fn index_size(&self) -> u64 {
        16 << self.minishard_bits
    }
}
