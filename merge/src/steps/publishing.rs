//! The `.spatial` files and `info`.

use std::collections::BTreeSet;

use futures::{TryStreamExt, future::try_join_all};
use index::{NanometreBox, SpatialFile};
use serde_json::{Value, json};
use skeleton::Label;

use super::merging::FIRST_BOXES;
use crate::files::{IN_FLIGHT, in_order};
use crate::{Cells, Error, IndexParts, LabelIndex, Merger, Plan, Result, Step, cells, update};
use fragment::container::{self, MALFORMED, Section};

/// A cell, and a label's box in it.
type Row = (u64, Label, NanometreBox);

/// A job that reads only some chunks writes no empty `.spatial` file if it has more cells than this.
const MOST_EMPTY_CELLS: u64 = 4096;

impl Merger {
    /// Writes a range of `.spatial` files. The task's own file has the same boxes, packed for the index.
    pub(super) async fn write_spatial(&self, plan: &Plan, task: u32) -> Result<Vec<u8>> {
        let cells = plan.cells(Cells::of(&self.geometry).count()).of(task);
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
        let before: BTreeSet<_> = self.update.iter().flat_map(|it| &it.labels).flat_map(|it| &it.1.cells).collect();
        let writes_all = self.update.is_none() && !self.omits_empty_cells();
        let mut cells = cells.zip(rows).filter(|(cell, rows)| writes_all || !rows.is_empty() || before.contains(cell));
        let mut for_index = Section::default();
        while let batch @ [_, ..] = &Vec::from_iter(cells.by_ref().take(IN_FLIGHT))[..] {
            let files = try_join_all(batch.iter().map(|(cell, rows)| self.spatial_file(*cell, rows))).await?;
            files.iter().filter(|_| plan.has_index_file).for_each(|file| for_index.push(file));
            self.store_files(files.into_iter().map(|file| (file.name, cells::write_boxes(&file.boxes))).collect())
                .await?;
        }
        Ok(self.threads.compute(move |_| container::encode(task, vec![for_index])).await)
    }

    fn omits_empty_cells(&self) -> bool {
        self.cutouts() < self.geometry.task_count() && Cells::of(&self.geometry).count() > MOST_EMPTY_CELLS
    }

    /// The boxes in these rows, and in an update those of the cell's other labels.
    async fn spatial_file(&self, cell: u64, rows: &[u8]) -> Result<SpatialFile> {
        let mut boxes: Vec<_> = container::items::<Row>(rows).flatten().map(|(row, _)| (row.1, row.2)).collect();
        let name = Cells::of(&self.geometry).file_name(cell);
        if self.update.is_some() {
            let old = cells::parse_boxes(&update::read(&self.out, &name).await?);
            boxes.extend(
                old.map_err(|cause| update::unusable(&self.out, &name, cause))?
                    .into_iter()
                    .filter(|it| !self.takes(it.0)),
            );
        }
        boxes.sort_unstable_by_key(|entry| entry.0);
        Ok(SpatialFile { id: cell + 1, name, boxes })
    }

    /// Returns the `info` file. An update has to write it itself, since it exists.
    pub(super) async fn publish(&self, plan: &Plan) -> Result<Vec<u8>> {
        let info = self.info(plan).await?;
        match &self.update {
            None => {
                LabelIndex::write_info(&self.labels, plan.sharding).await?;
                if plan.has_index_parts {
                    IndexParts::write_info(&self.out, plan.sharding, self.geometry, self.omits_empty_cells()).await?;
                }
            }
            Some(_) if update::read(&self.out, "info").await? == info => {}
            Some(_) => self.out.put("info", info.clone()).await?,
        }
        Ok(info)
    }

    /// The `info` file, once everything that it describes exists.
    async fn info(&self, plan: &Plan) -> Result<Vec<u8>> {
        for step in [Step::Merge, Step::Spatial] {
            if !self.missing(step).await?.is_empty() {
                return Err(Error::Unfinished(step));
            }
        }
        // CloudVolume names the files by how these are written, so a whole number must have no ".0".
        let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
        let geometry = &self.geometry;
        let chunk_size = [0, 1, 2].map(|axis| geometry.resolution[axis] * f64::from(Cells::of(geometry).shape()[axis]));
        let names = std::iter::once("radius").chain(self.has_areas.then_some("cross_sectional_area"));
        let attributes: Vec<_> =
            names.map(|id| json!({"id": id, "data_type": "float32", "num_components": 1})).collect();
        let mut info = json!({
            "@type": "neuroglancer_skeletons",
            "transform": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0],
            "vertex_attributes": attributes,
            "spatial_index": {"resolution": geometry.resolution.map(number), "chunk_size": chunk_size.map(number)},
            "mip": geometry.mip,
            "roots_first": true,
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
