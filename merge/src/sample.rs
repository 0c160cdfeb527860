//! Merges some fragments in memory, to learn what the whole merge will take.

use store::Bytes;

use crate::steps::Gathered;
use crate::{Merger, Report, Result};

/// What some fragments held, and what became of it.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The bytes of their files.
    pub file_bytes: u64,
    /// Their records.
    pub records: u64,
    /// The bytes of those.
    pub unpacked_bytes: u64,
    /// The skeletons that they gave.
    pub report: Report,
}

impl Merger {
    /// Merges these forge tasks' files on the calling thread. It makes no request, and keeps no skeleton.
    pub fn merge_sample(&self, fragments: Vec<(u32, Bytes)>) -> Result<Sample> {
        let (mut sample, mut gathered) = (Sample::default(), Gathered::default());
        for (task, file) in fragments {
            let blame = |fault| self.blame_fragment(fragment::Name::first(task), fault);
            let (records, _) = fragment::decode(&file, task).map_err(blame)?;
            sample.file_bytes += file.len() as u64;
            sample.unpacked_bytes += records.len() as u64;
            sample.records += gathered.add(self, &records).map_err(blame)?;
        }
        for merged in gathered
            .0
            .into_iter()
            .filter_map(|(label, records)| self.merge_label(label, records.vertices, records.bytes).ok())
        {
            sample.report.add(merged.report);
        }
        Ok(sample)
    }
}
