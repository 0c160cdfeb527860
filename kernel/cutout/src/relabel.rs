//! Changes a cutout's labels in place.

use crate::{Builder, Cutout, Run};

/// How many ids are remembered, so that most runs need no lookup.
const RECENT: usize = 1 << 14;

fn slot(id: u32) -> usize {
    (id ^ id >> RECENT.ilog2()) as usize % RECENT
}

impl Cutout {
    /// The labels that it has, sorted, without background.
    pub fn labels(&self) -> Vec<u64> {
        let (mut ids, mut recent) = (foldhash::HashSet::default(), vec![0; RECENT]);
        for &Run { id, .. } in &self.runs {
            if std::mem::replace(&mut recent[slot(id)], id) != id {
                ids.insert(id);
            }
        }
        let mut labels: Vec<_> = ids.into_iter().filter(|&id| id != 0).map(|id| self.label(id)).collect();
        labels.sort_unstable();
        labels
    }

    /// Replaces each label but background.
    pub fn map_labels(&mut self, mut new_label: impl FnMut(u64) -> u64) {
        let (mut numbering, mut recent) = (Builder::new([0; 3]).expect("it is empty"), vec![[0; 2]; RECENT]);
        let (mut read, mut kept) = (0, 0);
        for row in 1..self.row_starts.len() {
            let (end, mut previous) = (self.row_starts[row] as usize, None);
            for index in read..end {
                let run = self.runs[index];
                let known = &mut recent[slot(run.id)];
                if known[0] != run.id {
                    *known = [run.id, if run.id == 0 { 0 } else { numbering.id_of(new_label(self.label(run.id))) }];
                }
                kept -= usize::from(previous.replace(known[1]) == Some(known[1]));
                self.runs[kept] = Run { id: known[1], ..run };
                kept += 1;
            }
            read = end;
            self.row_starts[row] = kept as u32;
        }
        self.wide_labels = numbering.finish().wide_labels;
        self.runs.truncate(kept);
        self.runs.shrink_to_fit();
    }

    /// Turns every label that `keep` refuses into background.
    pub fn retain(&mut self, mut keep: impl FnMut(u64) -> bool) {
        self.map_labels(|label| if keep(label) { label } else { 0 });
    }

    /// Turns every label but these sorted ones into background.
    pub fn keep_only(&mut self, labels: &[u64]) {
        self.retain(|label| labels.binary_search(&label).is_ok());
    }
}
