//! `skelfleet export`: skeletons for other tools, and a table of cells.

use std::path::PathBuf;

use clap::Args;
use job::{Export, Length, Skeletons};

use crate::{Result, flags::LabelFlags, say, words::count};

/// The flags of `export`.
#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct ExportFlags {
    /// The skeleton folder, from skelfleet or Igneous, or a volume that points at one
    #[arg(value_name = "OUT")]
    out: String,
    /// Write ID.swc for each label, in a folder or a ZIP archive
    #[arg(long, value_name = "DIR|FILE.zip", group = "what")]
    swc: Option<PathBuf>,
    /// Write all nodes as one Parquet file, which navis.read_parquet opens
    #[arg(long, value_name = "FILE", group = "what")]
    parquet: Option<PathBuf>,
    /// Write one row a cell: Parquet if the name ends so, and otherwise CSV
    #[arg(long, value_name = "FILE", group = "what")]
    table: Option<PathBuf>,
    /// Write the index as one SQLite file, which CloudVolume opens. A very large result has it only in parts
    #[arg(long, value_name = "FILE", group = "what")]
    index: Option<PathBuf>,
    /// The unit of all that is written. NEURON expects um
    #[arg(long, value_name = "nm|um", default_value = "nm")]
    unit: Length,
    #[command(flatten)]
    labels: LabelFlags,
    /// Keep only tips, forks, and a vertex every so much cable between them
    #[arg(long, value_name = "NM", default_value_t = 0.0)]
    spacing: f32,
    /// The widest vertex is the soma, and the root, if its radius exceeds this and --somas named none [default: 1100]
    #[arg(long, value_name = "NM")]
    soma_radius: Option<f32>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

impl ExportFlags {
    pub(super) async fn run(self) -> Result {
        let Self { out, swc, parquet, table, index, unit, labels, spacing, soma_radius, force } = self;
        let export = Export { swc, parquet, table, index, labels: labels.ids()?, unit, spacing, soma_radius, force };
        let cells = export.run(&Skeletons::open(&out).await?).await?;
        for (path, what) in
            [(export.swc, "SWC file"), (export.parquet, "neuron"), (export.table, "cell"), (export.index, "cell")]
        {
            path.inspect(|path| say!("{} in {}", count(cells, what), path.display()));
        }
        Ok(())
    }
}

pub(super) fn unwritable(path: &std::path::Path, cause: &std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot write {}: {cause}", path.display())
}
