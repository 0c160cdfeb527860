//! Skeletons as SWC, and as the Parquet that navis reads.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int32Array, UInt64Array};
use futures::TryStreamExt;
use rayon::prelude::*;
use skeleton::{Point, Roots, Skeleton};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::Length;
use super::file::{NewFile, refuse_url, save, unwritable};
use crate::tables::{Reading, Writer};
use crate::{Error, Index, Result, Skeletons};

const NODE_COLUMNS: [&str; 8] = ["node_id", "parent_id", "radius", "x", "y", "z", "label", "neuron"];
/// navis reads each neuron's unit and soma from the file's footer, which readers refuse if it is too large.
const MOST_DESCRIBED: usize = 200_000;

/// What to write of a result. Each file is on this machine.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// A folder for one SWC file a label, or a `.zip` file.
    pub swc: Option<PathBuf>,
    /// A file for all nodes.
    pub parquet: Option<PathBuf>,
    /// A file for one row a cell: Parquet if its name ends so, and otherwise CSV.
    pub table: Option<PathBuf>,
    /// A file for the whole index, as SQLite.
    pub index: Option<PathBuf>,
    /// The labels, or `None` for all.
    pub labels: Option<Vec<u64>>,
    /// The unit of every length that is written.
    pub unit: Length,
    /// Keeps only tips, forks, and a vertex for each so many nanometres of cable between them.
    pub spacing: f32,
    /// Unless a job rooted it at a soma, a cell's widest vertex is its soma if its radius exceeds this.
    pub soma_radius: Option<f32>,
    /// Replaces files that exist.
    pub force: bool,
}

/// One skeleton that is to be written.
type Neuron = (u64, Skeleton<Point>, Roots);

impl Export {
    /// Writes the files, and returns how many cells each has. It fails at the end if a chosen label has no skeleton.
    pub async fn run(&self, skeletons: &Skeletons) -> Result<u64> {
        if !(self.spacing >= 0.0 && self.soma_radius.unwrap_or(0.0) >= 0.0) {
            return Err(Error::Flag("spacing", "and --soma-radius must be lengths in nm, 0 or more".into()));
        }
        let mut written = None;
        if let Some(path) = &self.index {
            if self.labels.is_some() || self.unit != Length::Nanometre {
                return Err(Error::Flag(
                    "index",
                    "always has every label, in nm; leave out --labels and --unit".into(),
                ));
            } else if store::Location::from_path(path)? == skeletons.location().join(index::FILE_NAME) {
                return Err(Error::Flag(
                    "index",
                    "must not take the place of the result's own; name another file".into(),
                ));
            }
            let (new, _) = NewFile::create("index", path, self.force)?;
            written = Some((Index::open(skeletons.location()).await?.save(new.partial_path()).await?, Vec::new()));
            new.finish()?;
        }
        if let Some(path) = &self.table {
            written = Some(self.write_cells(&Index::open(skeletons.location()).await?, path).await?);
        }
        if self.swc.is_some() || self.parquet.is_some() {
            written = Some(self.write_neurons(skeletons).await?);
        }
        let (count, absent) =
            written.ok_or(Error::Flag("swc", "or --parquet, --table or --index must say what to write".into()))?;
        crate::refuse_absent(skeletons.location(), if self.labels.is_some() { &absent } else { &[] }).map(|()| count)
    }

    pub(super) fn chosen(&self) -> Option<Vec<u64>> {
        Some(self.labels.as_ref()?.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    async fn write_neurons(&self, skeletons: &Skeletons) -> Result<(u64, Vec<u64>)> {
        let mut labels = match self.chosen() {
            Some(labels) => labels,
            None => skeletons.labels(usize::MAX).await?.into_iter().map(|(label, _)| label).collect(),
        };
        skeletons.sort_for_reading(&mut labels);
        let is_zip = |path: &&PathBuf| path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("zip"));
        let folder = self.swc.as_ref().filter(|path| !is_zip(path));
        if let Some(folder) = folder {
            refuse_url("swc", folder)?;
            std::fs::create_dir_all(folder).map_err(|cause| unwritable(folder, cause))?;
        }
        let mut zip = self.swc.iter().find(is_zip).map(|path| Zip::create(path, self.force)).transpose()?;
        let mut nodes = self.parquet.as_ref().map(|path| Nodes::create(path, self.force)).transpose()?;

        let (roots, mut count, mut absent) = (skeletons.roots().await?, 0, Vec::new());
        let mut batches = std::pin::pin!(skeletons.read_batches(&labels));
        while let Some(batch) = batches.try_next().await? {
            let mut neurons = Vec::new();
            for (roots, (label, stored)) in roots.of(&batch).await?.into_iter().zip(batch) {
                match stored {
                    Some(stored) => neurons.push((label, stored.skeleton, roots)),
                    None => absent.push(label),
                }
            }
            count += neurons.len() as u64;
            let swc = |(label, skeleton, roots): &Neuron| {
                (
                    format!("{label}.swc"),
                    skeleton.rooted(*roots, self.soma_radius()).to_swc(self.spacing, self.unit.unit()),
                )
            };
            if let Some(folder) = folder {
                neurons
                    .par_iter()
                    .map(swc)
                    .try_for_each(|(name, text)| save(&folder.join(name), text.as_bytes(), self.force))?;
            }
            if let Some(zip) = &mut zip {
                zip.add(neurons.par_iter().map(swc).collect()).map_err(|cause| unwritable(&zip.path, cause))?;
            }
            if let Some(nodes) = &mut nodes {
                nodes.add(self, &neurons).map_err(|cause| unwritable(&nodes.path, cause))?;
            }
        }
        if let Some(Zip { path, new, archive }) = zip {
            archive
                .finish()
                .map_err(|cause| unwritable(&path, cause))?
                .flush()
                .map_err(|cause| unwritable(&path, cause))?;
            new.finish()?;
        }
        if let Some(mut nodes) = nodes {
            nodes
                .add(self, &[])
                .and_then(|()| nodes.table.finish(nodes.metadata))
                .map_err(|cause| unwritable(&nodes.path, cause))?;
            nodes.new.finish()?;
        }
        absent.sort_unstable();
        Ok((count, absent))
    }

    fn soma_radius(&self) -> f32 {
        self.soma_radius.unwrap_or(skeleton::ROOT_RADIUS)
    }
}

struct Zip {
    path: PathBuf,
    new: NewFile,
    archive: ZipWriter<BufWriter<File>>,
}

impl Zip {
    fn create(path: &Path, force: bool) -> Result<Self> {
        let (new, file) = NewFile::create("swc", path, force)?;
        Ok(Self { path: path.into(), new, archive: ZipWriter::new(BufWriter::new(file)) })
    }

    fn add(&mut self, files: Vec<(String, String)>) -> Reading {
        for (name, text) in files {
            self.archive.start_file(name, SimpleFileOptions::default().compression_level(Some(2)))?;
            self.archive.write_all(text.as_bytes())?;
        }
        Ok(())
    }
}

struct Nodes {
    path: PathBuf,
    new: NewFile,
    table: Writer,
    metadata: Vec<(String, String)>,
}

impl Nodes {
    fn create(path: &Path, force: bool) -> Result<Self> {
        let (new, file) = NewFile::create("parquet", path, force)?;
        let table =
            Writer::new(file, true, NODE_COLUMNS.map(Into::into).into()).map_err(|cause| unwritable(path, cause))?;
        Ok(Self { path: path.into(), new, table, metadata: vec![("writer".into(), tasks::PROGRAM.into())] })
    }

    fn add(&mut self, export: &Export, neurons: &[Neuron]) -> Reading {
        let (mut numbers, mut lengths, mut labels): ([Vec<i32>; 3], [Vec<f32>; 4], Vec<u64>) = Default::default();
        let (unit, nanometres) = export.unit.unit();
        for (label, skeleton, roots) in neurons {
            let nodes = skeleton.rooted(*roots, export.soma_radius()).nodes(export.spacing);
            for (node, id) in nodes.iter().zip(1..) {
                let ([x, y, z], radius) =
                    (skeleton.vertices[node.vertex as usize], skeleton.radii[node.vertex as usize]);
                numbers.iter_mut().zip([id, node.parent, node.is_soma.into()]).for_each(|(column, it)| column.push(it));
                lengths.iter_mut().zip([radius, x, y, z]).for_each(|(column, length)| column.push(length / nanometres));
                labels.push(*label);
            }
            let soma = nodes.iter().position(|node| node.is_soma).map_or("None".into(), |row| (row + 1).to_string());
            let facts = [("id", label.to_string()), ("units", format!("1 {unit}")), ("soma", soma)];
            if self.metadata.len() < facts.len() * MOST_DESCRIBED {
                self.metadata.extend(facts.map(|(key, value)| (format!("{label}:{key}"), value)));
            }
        }
        let [ids, parents, kinds] = numbers.map(|column| Arc::new(Int32Array::from(column)) as ArrayRef);
        let [radii, x, y, z] = lengths.map(|column| Arc::new(Float32Array::from(column)) as ArrayRef);
        self.table.write(vec![ids, parents, radii, x, y, z, kinds, Arc::new(UInt64Array::from(labels))])
    }
}
