//! Writes skeletons in the forms that other tools read, and tables of their cells and of points on them.

mod attach;
mod cells;
mod file;
mod neurons;

pub use attach::{Attach, Attached, AttachedPoint};
pub use cells::CELL_COLUMNS;
pub use neurons::Export;

/// A unit of length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Length {
    #[default]
    Nanometre,
    Micrometre,
}

impl Length {
    /// Its short name, and its nanometres.
    fn unit(self) -> (&'static str, f32) {
        if self == Self::Nanometre { ("nm", 1.0) } else { ("um", 1e3) }
    }
}

impl std::str::FromStr for Length {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "nm" => Ok(Self::Nanometre),
            "um" | "µm" | "μm" => Ok(Self::Micrometre),
            _ => Err("expected nm or um"),
        }
    }
}
