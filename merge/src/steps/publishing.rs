//! The `.spatial` files and `info`.

use std::fmt::Write;

use futures::TryStreamExt;
use index::{NanometreBox, SpatialFile};
use serde_json::{Value, json};
use skeleton::Label;

use super::merging::FIRST_BOXES;
use crate::files::{IN_FLIGHT, in_order};
use crate::{Cells, Error, Merger, Plan, Result, Step};
use fragment::container::{self, MALFORMED, Section};

/// A cell, and a label's box in it.
type Row = (u64, Label, NanometreBox);

impl Merger {
    /// Writes a range of `.spatial` files. The task's own file has the same boxes, packed for the index.
    pub(super) async fn write_spatial(&self, plan: &Plan, task: u32) -> Result<Vec<u8>> {
        let cells = plan.cells(Cells(&self.geometry).count()).of(task);
        let mut rows = vec![Vec::new(); (cells.end - cells.start) as usize];
        let mut sections =
            in_order(0..plan.merge_tasks, IN_FLIGHT, |merge| self.read_summary(plan, merge, FIRST_BOXES + task));
        while let Some((merge, section)) = sections.try_next().await? {
            for row in container::items::<Row>(&section) {
                let row = row.ok().filter(|(row, _)| cells.contains(&row.0));
                let ((cell, ..), bytes) = row.ok_or_else(|| self.blame(Step::Merge, merge, MALFORMED))?;
                rows[(cell - cells.start) as usize].extend_from_slice(bytes);
            }
        }
        let (mut for_index, mut files) = (Section::default(), Vec::new());
        for (cell, rows) in cells.zip(rows) {
            let mut boxes: Vec<_> = container::items::<Row>(&rows).flatten().map(|(row, _)| (row.1, row.2)).collect();
            boxes.sort_unstable_by_key(|entry| entry.0);
            let file = SpatialFile { id: cell + 1, name: Cells(&self.geometry).file_name(cell), boxes };
            for_index.push(&file);
            files.push((file.name, spatial_json(&file.boxes)));
            if files.len() == 2 * IN_FLIGHT {
                self.create_all(std::mem::take(&mut files)).await?;
            }
        }
        self.create_all(files).await?;
        Ok(self.threads.compute(move |_| container::encode(task, vec![for_index])).await)
    }

    /// The `info` file, once everything that it describes exists.
    pub(super) async fn info(&self, plan: &Plan) -> Result<Vec<u8>> {
        for step in [Step::Merge, Step::Spatial] {
            if !self.missing(step).await?.is_empty() {
                return Err(Error::Unfinished(step));
            }
        }
        // CloudVolume names the files by how these are written, so a whole number must have no ".0".
        let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
        let geometry = &self.geometry;
        let chunk_size = [0, 1, 2].map(|axis| geometry.resolution[axis] * f64::from(geometry.shape[axis]));
        let names = std::iter::once("radius").chain(self.has_areas.then_some("cross_sectional_area"));
        let attributes: Vec<_> =
            names.map(|id| json!({"id": id, "data_type": "float32", "num_components": 1})).collect();
        let mut info = json!({
            "@type": "neuroglancer_skeletons",
            "transform": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0],
            "vertex_attributes": attributes,
            "spatial_index": {"resolution": geometry.resolution.map(number), "chunk_size": chunk_size.map(number)},
            "mip": geometry.mip,
        });
        if self.write_properties(plan).await? {
            info["segment_properties"] = json!(super::PROPERTIES_FOLDER);
        }
        if !self.settings.unsharded {
            info["sharding"] = json!(plan.sharding);
        }
        Ok(Value::to_string(&info).into_bytes())
    }
}

fn spatial_json(boxes: &[(Label, NanometreBox)]) -> Vec<u8> {
    let mut json = String::from("{");
    for (number, (Label(label), bounds)) in boxes.iter().enumerate() {
        let ([x0, y0, z0, x1, y1, z1], comma) = (bounds.to_array(), if number == 0 { "" } else { "," });
        write!(json, "{comma}\"{label}\":[{x0},{y0},{z0},{x1},{y1},{z1}]").expect("memory takes every write");
    }
    (json + "}").into_bytes()
}
