//! `skelfleet query`: look up a label or a box in the index.

use std::io::Write;

use clap::Args;
use index::Entry;
use job::Index;
use skeleton::Measures;

use crate::Result;

/// The flags of `query`.
#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("question").required(true))]
pub struct Query {
    /// The skeleton folder, or a volume that points at it
    #[arg(value_name = "OUT")]
    out: String,
    /// Print the measures and bounds of each of these labels' skeletons
    #[arg(long, value_name = "ID", value_delimiter = ',', group = "question")]
    label: Vec<u64>,
    /// Print the labels whose skeletons come into this box, in nm
    #[arg(long, value_name = "X0,Y0,Z0,X1,Y1,Z1", value_parser = parse_box, allow_hyphen_values = true, group = "question")]
    bbox: Option<[[f64; 3]; 2]>,
}

impl Query {
    pub(super) async fn run(self) -> Result {
        let out = job::find_out(&self.out).await?;
        let index = Index::open(&out).await?;
        let mut lines = Vec::new();
        let mut absent = Vec::new();
        for (&label, entry) in self.label.iter().zip(index.entries(&self.label).await?) {
            match entry {
                Some(entry) => writeln!(lines, "{}", describe(&entry))?,
                None => absent.push(label),
            }
        }
        if let Some([min, max]) = self.bbox {
            index.labels_in(min, max).await?.iter().try_for_each(|label| writeln!(lines, "{label}"))?;
        }
        // A reader that has gone has had all that it wanted.
        std::io::stdout().write_all(&lines).ok();
        Ok(job::refuse_absent(&out, &absent)?)
    }
}

fn describe(entry: &Entry) -> String {
    let Measures { cable_length, vertices, tips, branch_points, trees } = entry.measures;
    format!(
        "label={} cable_length={cable_length:.1} vertices={vertices} tips={tips} branch_points={branch_points} \
         trees={trees} bbox={}",
        entry.label.0,
        entry.bounds.to_array().map(|side| side.to_string()).join(","),
    )
}

fn parse_box(text: &str) -> Result<[[f64; 3]; 2], &'static str> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| !number.is_nan());
    match text.split(',').map(number).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[x0, y0, z0, x1, y1, z1]) if x0 <= x1 && y0 <= y1 && z0 <= z1 => Ok([[x0, y0, z0], [x1, y1, z1]]),
        Some([_, _, _, _, _, _]) => Err("the low corner must come first"),
        _ => Err("expected six numbers, such as 0,0,0,1000,1000,1000"),
    }
}
