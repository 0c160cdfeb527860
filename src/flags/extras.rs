//! What a job may do besides tracing.

use clap::{Args, value_parser};
use morphology::Filling;
use tasks::Extras;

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
