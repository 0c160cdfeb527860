//! What a job may do besides tracing.

use std::path::PathBuf;

use clap::{Args, value_parser};
use forge::{Extras, Points, Unit};
use job::tables::{PointColumns, Table, parse_unit};
use morphology::Filling;

/// What a job may do besides tracing.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Repairs and measures")]
pub struct ExtraFlags {
    /// Give each label what it encloses, even other labels: 1 closed holes, 2 also those that a task's face cuts, 3 also
    /// those that leak through a narrow gap
    #[arg(long, value_name = "LEVEL", default_value_t = 0, value_parser = value_parser!(u8).range(0..=3))]
    fill_holes: u8,
    /// Join a nucleus that has a label of its own to its cell
    #[arg(long)]
    fix_avocados: bool,
    /// Apply --dust-threshold to all of a label's voxels, not to each object
    #[arg(long, overrides_with = "dust_local")]
    dust_global: bool,
    /// Igneous's switch for the default
    #[arg(long, hide = true)]
    dust_local: bool,
    /// Measure the cross-sectional area at each vertex, normal to the skeleton as averaged over N vertices; 5 is usual
    #[arg(long, value_name = "N", default_value_t = 0)]
    cross_section: u32,
    /// Igneous's time limit for what is always done here
    #[arg(long, hide = true, allow_negative_numbers = true)]
    cross_section_label_repair_sec: Option<i64>,
}

impl ExtraFlags {
    /// What the flags ask for.
    pub fn extras(&self) -> Extras {
        let Self { fix_avocados, dust_global, cross_section, .. } = *self;
        Extras { fill_holes: Filling::LEVELS[usize::from(self.fill_holes)], fix_avocados, dust_global, cross_section }
    }
}

/// Points that the skeletons must reach.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Targets")]
pub struct TargetFlags {
    /// A CSV or Parquet table of points, such as synapses, that the skeletons must reach: columns x, y and z, or one of [x y z]
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
    /// What their coordinates count: nm, um, voxels (of this mip), or a voxel's size in nm such as 4,4,40. Needed unless
    /// the header says, as x_nm does
    #[arg(long, value_name = "UNIT", value_parser = parse_unit, requires = "targets")]
    targets_unit: Option<Unit>,
    /// Which points, where a row has several: pre_pt_position, or pre for pre_x, pre_y and pre_z. Takes a list
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "targets")]
    targets_column: Vec<String>,
    /// The column that names each point's label, or none [default: one such as root_id or pre_pt_root_id]
    #[arg(long, value_name = "NAME", requires = "targets")]
    targets_label: Option<String>,
}

impl TargetFlags {
    /// The points, if any were asked for.
    pub fn points(&self) -> job::Result<Option<Points>> {
        let columns = PointColumns {
            points: self.targets_column.clone(),
            label: self.targets_label.clone(),
            unit: self.targets_unit,
        };
        self.targets.as_ref().map(|path| Table::File(path).points("targets", &columns)).transpose()
    }
}

/// How neurons are rooted and joined.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Whole neurons")]
pub struct NeuronFlags {
    /// Join a label's trees by the shortest links, across gaps of up to this length
    #[arg(long, value_name = "NM")]
    pub heal: Option<f64>,
    /// Root each label at its point in this table of cell bodies, such as CAVE's nuclei: CSV or Parquet, as for --targets
    #[arg(long, value_name = "FILE")]
    somas: Option<PathBuf>,
    /// What their coordinates count: nm, um, voxels (of this mip), or a voxel's size in nm such as 4,4,40
    #[arg(long, value_name = "UNIT", value_parser = parse_unit, requires = "somas")]
    somas_unit: Option<Unit>,
    /// Which point, where a row has several
    #[arg(long, value_name = "NAME", requires = "somas")]
    somas_column: Option<String>,
    /// The column that names each point's label, or none for whichever it lies in [default: one such as pt_root_id]
    #[arg(long, value_name = "NAME", requires = "somas")]
    somas_label: Option<String>,
}

impl NeuronFlags {
    /// The points, if any were asked for.
    pub fn somas(&self) -> job::Result<Option<Points>> {
        let columns = PointColumns {
            points: Vec::from_iter(self.somas_column.clone()),
            label: self.somas_label.clone(),
            unit: self.somas_unit,
        };
        self.somas.as_ref().map(|path| Table::File(path).points("somas", &columns)).transpose()
    }
}
