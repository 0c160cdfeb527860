//! How finely objects are traced.

use clap::Args;
use teasar::Params;

/// How finely objects are traced.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Tracing (lengths in nm)", allow_negative_numbers = true)]
pub struct TeasarFlags {
    /// A path covers a ball of radius SCALE × depth + CONST around each vertex; larger gives fewer twigs
    #[arg(long, default_value_t = Params::default().scale)]
    scale: f32,
    /// See --scale
    #[arg(long = "const", value_name = "CONST", default_value_t = Params::default().constant)]
    constant: f32,
    /// An object deeper than this has its voids filled, and may have a soma
    #[arg(long, value_name = "NM", default_value_t = Params::default().soma_detect)]
    soma_detect: f32,
    /// A compact body that is deeper than this, with its nucleus, is a soma
    #[arg(long, value_name = "NM", default_value_t = Params::default().soma_accept)]
    soma_accept: f32,
    /// A soma's branch is a neurite if it gets SCALE × --soma-detect + CONST away from the body
    #[arg(long, value_name = "SCALE", default_value_t = Params::default().soma_scale)]
    soma_scale: f32,
    /// See --soma-scale
    #[arg(long, value_name = "CONST", default_value_t = Params::default().soma_const)]
    soma_const: f32,
    /// Skip an object of at most this many voxels
    #[arg(long, value_name = "VOXELS", default_value_t = Params::default().dust_threshold)]
    dust_threshold: u64,
    /// Trace at most this many paths in one object of one task
    #[arg(long, value_name = "N")]
    max_paths: Option<u32>,
}

impl TeasarFlags {
    /// The skeletonizer's settings.
    pub fn params(&self) -> Params {
        let Self { scale, constant, soma_detect, soma_accept, soma_scale, soma_const, dust_threshold, max_paths } =
            *self;
        let usual = Params::default();
        Params { scale, constant, soma_detect, soma_accept, soma_scale, soma_const, dust_threshold, max_paths, ..usual }
    }
}
