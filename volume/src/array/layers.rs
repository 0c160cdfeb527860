//! Undoes the compressors and checksums around a chunk.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};
use store::Compression;
use zarrs::array::{BytesRepresentation, BytesToBytesCodecTraits, CodecChain, CodecOptions};

use crate::codec::{self, Error, Result, filters, room};

/// From the outermost in.
pub(crate) struct Layers(Vec<Layer>);

#[derive(Clone)]
enum Layer {
    /// These are faster here than in zarrs, and need no new memory for each chunk.
    Common(Compression),
    /// Its header states a size, which is checked before it is believed.
    Blosc(Arc<dyn BytesToBytesCodecTraits>),
    Other(Arc<dyn BytesToBytesCodecTraits>),
    /// With the bytes in one value.
    Shuffle(usize),
    Lzf,
    Fletcher32,
}

impl Layers {
    /// Takes Zarr 3's bytes-to-bytes codecs, in the order in which they were applied.
    pub fn new(codecs: &[Value]) -> Result<Self, String> {
        let layer = |codec: &Value| {
            let name = name_of(codec);
            let from_zarrs = |codec: &Value| {
                let unknown = |cause: &dyn std::fmt::Display| format!("its codec {name:?} is not supported: {cause}");
                let chain: Vec<_> =
                    serde_json::from_value(json!([{ "name": "bytes" }, codec])).map_err(|cause| unknown(&cause))?;
                let chain = CodecChain::from_metadata(&chain).map_err(|cause| unknown(&cause))?;
                chain.bytes_to_bytes_codecs().first().cloned().ok_or_else(|| unknown(&"it is not a compressor"))
            };
            Ok(match name.strip_prefix("numcodecs.").unwrap_or(name) {
                "gzip" => Layer::Common(Compression::Gzip),
                "zlib" => Layer::Common(Compression::Zlib),
                "zstd" => Layer::Common(Compression::Zstd),
                "lzf" => Layer::Lzf,
                "fletcher32" => Layer::Fletcher32,
                "shuffle" => {
                    Layer::Shuffle(codec["configuration"]["elementsize"].as_u64().unwrap_or(4).max(1) as usize)
                }
                // A blosc stream describes itself, and writers differ in how they record its settings.
                "blosc" => Layer::Blosc(from_zarrs(&json!({
                    "name": "blosc",
                    "configuration": { "cname": "lz4", "clevel": 5, "shuffle": "noshuffle", "blocksize": 0 },
                }))?),
                _ => Layer::Other(from_zarrs(codec)?),
            })
        };
        codecs.iter().rev().map(layer).collect::<Result<_, String>>().map(Self)
    }

    /// Without those whose bit is set, counted in the order in which they were applied.
    pub fn without(&self, skipped: u32) -> Self {
        let is_applied =
            |&(depth, _): &(usize, &Layer)| skipped.unbounded_shr((self.0.len() - 1 - depth) as u32) & 1 == 0;
        Self(self.0.iter().enumerate().filter(is_applied).map(|(_, layer)| layer.clone()).collect())
    }

    /// The bytes within, of which there should be `size`. Only the first `needed` are sure to be right.
    pub fn peel<'a>(
        &self,
        stored: &'a [u8],
        size: usize,
        needed: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Cow<'a, [u8]>> {
        let (mut bytes, limit) = (Cow::Borrowed(stored), codec::with_slack(size));
        for (depth, layer) in (1..).zip(&self.0) {
            let is_last = depth == self.0.len();
            // How much of the buffer the layer has filled.
            let length = match layer {
                Layer::Common(compression) => compression
                    .decompress_start(&bytes, limit, if is_last { needed } else { usize::MAX }, buffer)?
                    .len(),
                Layer::Shuffle(width) => {
                    filters::unshuffle(&bytes, *width, room(buffer, bytes.len()));
                    bytes.len()
                }
                Layer::Lzf => filters::unlzf(&bytes, room(buffer, limit.min(bytes.len() * filters::BEST_LZF_RATIO)))?,
                Layer::Fletcher32 => {
                    bytes = filters::check_fletcher32(&bytes)?.to_vec().into();
                    continue;
                }
                Layer::Blosc(_)
                    if bytes.as_chunks().0.get(1).is_none_or(|&size| u32::from_le_bytes(size) as usize > limit) =>
                {
                    return Err(Error::Damaged("its blosc header is impossible"));
                }
                Layer::Blosc(codec) | Layer::Other(codec) => {
                    let decoded =
                        codec.decode(bytes, &BytesRepresentation::BoundedSize(limit as u64), &CodecOptions::default());
                    bytes = decoded.map_err(|cause| Error::Other(cause.to_string()))?;
                    continue;
                }
            };
            if is_last {
                return Ok(buffer[..length].into());
            }
            bytes = buffer[..length].to_vec().into();
        }
        Ok(bytes)
    }
}

/// A codec is an object with a name, or just the name.
pub(super) fn name_of(codec: &Value) -> &str {
    codec.as_str().or(codec["name"].as_str()).unwrap_or_default()
}
