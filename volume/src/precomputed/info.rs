//! A precomputed volume's `info` file, and the chunk encodings that it can name.

use cutout::Cutout;
use serde::Deserialize;

use crate::codec::{self, Window};
use crate::data_type::DataType;

#[derive(Deserialize)]
pub(super) struct InfoFile {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    data_type: String,
    num_channels: Option<u64>,
    pub scales: Vec<Scale>,
}

#[derive(Deserialize)]
pub(super) struct Scale {
    pub key: String,
    pub size: [usize; 3],
    pub resolution: [f64; 3],
    #[serde(default)]
    pub voxel_offset: [i64; 3],
    pub chunk_sizes: Vec<[usize; 3]>,
    encoding: String,
    compressed_segmentation_block_size: Option<[usize; 3]>,
    pub sharding: Option<shard::Spec>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Raw(DataType),
    CompressedSegmentation { label_bytes: usize, block: [usize; 3] },
    Compresso,
    Crackle,
}

impl InfoFile {
    pub fn parse(json: serde_json::Value) -> Result<Self, String> {
        if json.get("scales").and_then(|scales| scales.get(0)).is_none() {
            return Err("its info file lists no scales, so it is not a volume; give the segmentation's folder".into());
        }
        let layer = Self::deserialize(json).map_err(|cause| format!("its info file is not a volume's: {cause}"))?;
        match layer.num_channels {
            Some(channels) if channels != 1 => Err(crate::metadata::not_one_channel(channels)),
            _ => Ok(layer),
        }
    }

    pub fn encoding(&self, scale: &Scale) -> Result<Encoding, String> {
        let data_type = DataType::named(&self.data_type)?;
        match scale.encoding.to_ascii_lowercase().as_str() {
            "raw" => Ok(Encoding::Raw(data_type)),
            other if data_type.is_float() => Err(format!("its encoding is {other:?}, but floats must be raw")),
            "crackle" => Ok(Encoding::Crackle),
            "compresso" => Ok(Encoding::Compresso),
            "compressed_segmentation" => match scale.compressed_segmentation_block_size {
                Some(block) if data_type.bytes() >= 4 && block.iter().all(|side| (1..=1024).contains(side)) => {
                    Ok(Encoding::CompressedSegmentation { label_bytes: data_type.bytes(), block })
                }
                _ => Err("compressed_segmentation needs 32 or 64 bits, and a block size from 1 to 1024".into()),
            },
            other => Err(format!(
                "its encoding is {other:?}; labels can be raw, compressed_segmentation, compresso or crackle"
            )),
        }
    }
}

impl Encoding {
    /// A size that no sound chunk of this shape passes.
    pub fn largest(self, chunk: [usize; 3]) -> usize {
        let voxels: usize = chunk.iter().product();
        match self {
            Self::Raw(data_type) => voxels * data_type.bytes(),
            Self::CompressedSegmentation { block, .. } => {
                (0..3).map(|axis| chunk[axis].next_multiple_of(block[axis])).product::<usize>() * 20 + 4
            }
            Self::Compresso | Self::Crackle => voxels * 32 + (1 << 20),
        }
    }

    /// The size to expect of a chunk that is stored without further compression.
    pub fn usual(self, chunk: [usize; 3]) -> usize {
        if let Self::Raw(_) = self { self.largest(chunk) } else { chunk.iter().product() }
    }

    pub fn decode(self, bytes: &[u8], window: Window) -> codec::Result<Cutout> {
        match self {
            Self::Raw(data_type) => codec::raw(bytes, data_type, [0, 1, 2], window),
            Self::CompressedSegmentation { label_bytes, block } => {
                codec::compressed_segmentation::decode(bytes, label_bytes, block, window)
            }
            Self::Crackle => codec::crackle::decode(bytes, window),
            Self::Compresso => codec::compresso::decode(bytes, window),
        }
    }
}
