//! Finds a dataset within a file, and reads how it is stored.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use hdf5_reader::messages::{HdfMessage, layout::DataLayout};
use hdf5_reader::{ByteOrder, Dataset, Datatype, Hdf5File, OpenOptions, Storage};

use super::bytes::Bytes;
use super::{COPY_IT, damaged, ids};
use crate::data_type::{DataType, not_labels};
use crate::file::{Opener, listed};

/// The most groups and datasets that are searched for a volume.
const MOST_OBJECTS: usize = 4096;

pub(super) struct Found {
    pub file: Hdf5File,
    pub path: String,
    pub dataset: Dataset,
    pub layout: DataLayout,
    pub filters: Vec<FilterDescription>,
}

impl Found {
    /// The dataset that the user named, or the one that `choose` picks from all in the file or in the named group.
    pub fn new(
        opener: &Opener,
        local: Option<Arc<File>>,
        choose: impl Fn(&[(String, Vec<u64>)]) -> Result<String, String>,
    ) -> Result<Self, String> {
        let (bytes, options) =
            (Arc::new(Bytes::new(opener, local)?), OpenOptions::default().with_filter_registry(ids::filters()));
        let file = Hdf5File::from_storage_with_options(bytes.clone(), options).map_err(damaged)?;
        if file.superblock().eof_address > bytes.len() {
            return Err(format!(
                "it is cut off: it has {} of its {} bytes",
                bytes.len(),
                file.superblock().eof_address
            ));
        }
        let named = opener.source.dataset.as_deref().unwrap_or_default().trim_matches('/');
        let path = match file.dataset(named) {
            Ok(_) => named.into(),
            Err(_) if named.is_empty() || file.group(named).is_ok() => choose(&datasets(&file, named)?)?,
            Err(cause) => {
                return Err(format!(
                    "its {named} cannot be opened ({cause}); it holds {}",
                    listed(&datasets(&file, "")?)
                ));
            }
        };
        let dataset = file.dataset(&path).map_err(damaged)?;
        let (mut layout, mut filters) = (None, Vec::new());
        for message in &file.get_or_parse_header(dataset.address()).map_err(damaged)?.messages {
            match message {
                HdfMessage::DataLayout(message) => layout = Some(message.layout.clone()),
                HdfMessage::FilterPipeline(message) => filters.clone_from(&message.filters),
                HdfMessage::ExternalFiles(_) => {
                    return Err(format!("its {path} has external storage, which is not read; {COPY_IT}"));
                }
                _ => {}
            }
        }
        Ok(Self { layout: layout.ok_or_else(|| format!("its {path} has no layout"))?, file, path, dataset, filters })
    }

    /// Where an address lies in the file, unless it says that nothing was stored.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let superblock = self.file.superblock();
        (!Cursor::is_undefined_offset(address, superblock.offset_size))
            .then(|| address.saturating_add(superblock.base_address))
    }

    pub fn data_type(&self) -> Result<DataType, String> {
        let (name, order) = match plain(self.dataset.dtype()) {
            Datatype::FixedPoint { size, signed, byte_order } => {
                (format!("{}int{}", if *signed { "" } else { "u" }, u32::from(*size) * 8), byte_order)
            }
            Datatype::FloatingPoint { size, byte_order } => (format!("float{}", u32::from(*size) * 8), byte_order),
            _ => return Err(not_labels("text or records")),
        };
        let data_type = DataType::named(&name)?.big_endian(*order == ByteOrder::BigEndian);
        // The crate passes over which bits of a number are used, and how many of them are a float's mantissa.
        let (bytes, message) = (data_type.bytes(), self.dataset.raw_datatype().map_err(damaged)?);
        let uses_all = message.get(8..12) == Some(&[0, 0, 8 * bytes as u8, 0]);
        let is_ieee = message.get(15) == [0, 10, 23, 52].get(bytes.ilog2() as usize);
        match self.dataset.dtype() {
            Datatype::FixedPoint { .. } if !uses_all => {
                Err(format!("its {name} has a precision or offset of its own; {COPY_IT}"))
            }
            Datatype::FloatingPoint { .. } if !uses_all || !is_ieee => Err(not_labels("floats that are not IEEE's")),
            _ => Ok(data_type),
        }
    }
}

/// h5py stores booleans as an enumeration of integers.
fn plain(stored: &Datatype) -> &Datatype {
    if let Datatype::Enum { base, .. } = stored { base } else { stored }
}

/// The path and shape of each dataset below a group. What several links lead to is listed once.
fn datasets(file: &Hdf5File, path: &str) -> Result<Vec<(String, Vec<u64>)>, String> {
    let top = if path.is_empty() { file.root_group() } else { file.group(path) }.map_err(damaged)?;
    let (mut found, mut seen) = (Vec::new(), HashSet::from([top.address()]));
    let mut groups = vec![(path.to_owned(), top)];
    while let Some((path, group)) = groups.pop() {
        let within = |name: &str| if path.is_empty() { name.into() } else { format!("{path}/{name}") };
        let (below, members) = group.members().map_err(damaged)?;
        found.extend(
            members.iter().filter(|it| seen.insert(it.address())).map(|it| (within(it.name()), it.shape().to_vec())),
        );
        groups.extend(below.into_iter().filter(|it| seen.insert(it.address())).map(|it| (within(it.name()), it)));
        if seen.len() > MOST_OBJECTS {
            return Err("it has too many groups and datasets to search; name one as FILE/PATH".into());
        }
    }
    found.sort_unstable();
    Ok(found)
}
