//! `skelfleet attach`: place each point of a table on its own neuron.

use std::path::PathBuf;

use clap::Args;
use forge::Unit;
use indicatif::HumanCount;
use job::tables::{PointColumns, Table, parse_unit};
use job::{Attach, Skeletons};

use crate::{Result, say, words::count};

/// The flags of `attach`.
#[derive(Debug, Args)]
#[command(
    after_help = "It adds the columns label, vertex, distance_nm (to the skeleton) and path_nm (along it to the root)."
)]
pub struct AttachFlags {
    /// The skeleton folder, from skelfleet or Igneous, or a volume that points at one
    #[arg(value_name = "OUT")]
    out: String,
    /// CSV or Parquet, in which each row has a point, such as a synapse, and its label
    #[arg(value_name = "POINTS")]
    points: PathBuf,
    /// The table to write: Parquet if its name ends so, and otherwise CSV
    #[arg(short = 'o', long = "out", value_name = "TABLE")]
    table: PathBuf,
    /// What the coordinates count: nm, um, voxels (of the job's mip), or a voxel's size in nm such as 4,4,40. Needed
    /// unless the header says, as x_nm does
    #[arg(long, value_name = "UNIT", value_parser = parse_unit)]
    points_unit: Option<Unit>,
    /// Which point, where a row has several: post_pt_position, or post for post_x, post_y and post_z
    #[arg(long, value_name = "NAME")]
    points_column: Option<String>,
    /// The column that names each point's label [default: one such as root_id or post_pt_root_id]
    #[arg(long, value_name = "NAME")]
    points_label: Option<String>,
    /// Replace TABLE if it exists
    #[arg(long)]
    force: bool,
}

impl AttachFlags {
    pub(super) async fn run(self) -> Result {
        let columns = PointColumns {
            points: Vec::from_iter(self.points_column),
            label: self.points_label,
            unit: self.points_unit,
        };
        let attach = Attach { table: Table::File(&self.points), columns: &columns };
        let done = attach.write(&Skeletons::open(&self.out).await?, &self.table, self.force).await?;
        let (placed, rows, table) = (HumanCount(done.placed), count(done.rows, "point"), self.table.display());
        say!("Placed {placed} of {rows} in {table}, on average {:.0} nm from their skeletons.", done.mean_distance_nm);
        if done.placed < done.rows {
            say!("The labels of the others have no skeleton.");
        }
        if done.on_other_trees > 0 {
            let apart = HumanCount(done.on_other_trees);
            say!(
                "{apart} lie on a tree apart from their label's first, so their path leads to that tree's root. --heal joins trees."
            );
        }
        Ok(())
    }
}
