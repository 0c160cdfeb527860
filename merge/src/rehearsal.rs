//! Merges some fragments in memory, to learn what the whole merge will take.

use foldhash::HashMap;
use skeleton::packed::Record;
use store::Bytes;

use crate::{Merger, Report, Result, container, fragment};

/// What some fragments held, and what became of it.
#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    /// Their records.
    pub records: u64,
    /// The bytes of those.
    pub unpacked_bytes: u64,
    /// The skeletons that they gave.
    pub report: Report,
}

impl Merger {
    /// Merges these forge tasks' files on the calling thread. It makes no request, and keeps no skeleton.
    pub fn rehearse(&self, fragments: Vec<(u32, Bytes)>) -> Result<Rehearsal> {
        let (mut rehearsal, mut labels) = (Rehearsal::default(), HashMap::<_, Vec<u8>>::default());
        for (task, file) in fragments {
            let blame = |fault| self.blame_fragment(task, fault);
            let (records, _) = fragment::decode(&file, task).map_err(blame)?;
            rehearsal.unpacked_bytes += records.len() as u64;
            for record in container::items::<Record>(&records) {
                let (record, bytes) = record.map_err(blame)?;
                labels.entry(record.label).or_default().extend_from_slice(bytes);
                rehearsal.records += 1;
            }
        }
        for merged in labels.into_iter().filter_map(|(label, records)| self.merge_label(label, records)) {
            rehearsal.report.add(merged.report);
        }
        Ok(rehearsal)
    }
}
