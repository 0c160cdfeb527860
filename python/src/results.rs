//! A finished result: its skeletons, its table, and what is written from them.

use std::path::PathBuf;

use futures::TryStreamExt;
use job::{Attach, CELL_COLUMNS, Export, Index, Skeletons};
use pyo3::{prelude::*, types::PyByteArray};
use tokio::runtime::Runtime;

use crate::keywords::Keywords;
use crate::{arrays, errors, waiting};

type Bytes<'py> = Bound<'py, PyByteArray>;
/// A column's name, whether it counts, and its values.
type Column<'py> = (&'static str, bool, Bytes<'py>);
/// A label, and its vertices, edges, radii and cross-sectional areas.
type Parts<'py> = (u64, [Bytes<'py>; 4]);

/// An open skeleton folder.
#[pyclass(frozen, module = "skelfleet._native")]
pub struct Folder {
    skeletons: Skeletons,
    /// The connections to a bucket live on it.
    runtime: Runtime,
}

fn wait<T: Send>(py: Python, runtime: &Runtime, work: impl AsyncFnOnce() -> job::Result<T> + Send) -> PyResult<T> {
    waiting::interruptibly(py, None, |cancel| {
        runtime
            .block_on(cancel.run_until_cancelled(work()))
            .unwrap_or(Err(job::Error::Interrupted))
            .map_err(errors::of_job)
    })
}

#[pymethods]
impl Folder {
    #[new]
    fn new(py: Python, place: &str) -> PyResult<Self> {
        let runtime = skelfleet::runtime()?;
        Ok(Self { skeletons: wait(py, &runtime, async || Skeletons::open(place).await)?, runtime })
    }

    fn labels(&self, py: Python) -> PyResult<Vec<u64>> {
        let found = wait(py, &self.runtime, async || self.skeletons.labels(usize::MAX).await)?;
        Ok(found.into_iter().map(|(label, _)| label).collect())
    }

    /// Those of the labels that have a skeleton, in any order.
    fn read<'py>(&self, py: Python<'py>, mut labels: Vec<u64>) -> PyResult<Vec<Parts<'py>>> {
        self.skeletons.sort_for_reading(&mut labels);
        let read = wait(py, &self.runtime, async || self.skeletons.read_batches(&labels).try_concat().await)?;
        let parts = |job::Stored { skeleton, areas }| {
            [
                arrays::bytes(py, &skeleton.vertices),
                arrays::bytes(py, &skeleton.edges),
                arrays::bytes(py, &skeleton.radii),
                arrays::bytes(py, &areas),
            ]
        };
        Ok(read.into_iter().filter_map(|(label, stored)| Some((label, parts(stored?)))).collect())
    }

    fn labels_in(&self, py: Python, min: [f64; 3], max: [f64; 3]) -> PyResult<Vec<u64>> {
        wait(py, &self.runtime, async || Index::open(self.skeletons.location()).await?.labels_in(min, max).await)
    }

    /// The labels, and the other columns.
    fn table<'py>(&self, py: Python<'py>) -> PyResult<(Bytes<'py>, Vec<Column<'py>>)> {
        let (mut labels, mut columns) = (Vec::new(), CELL_COLUMNS.map(|_| Vec::new()));
        wait(py, &self.runtime, async || {
            Index::open(self.skeletons.location())
                .await?
                .each_entry(|entry| {
                    labels.push(entry.label.0);
                    columns
                        .iter_mut()
                        .zip(CELL_COLUMNS)
                        .for_each(|(values, column)| values.push(column.2(&entry).unwrap_or(f64::NAN)));
                    Ok(())
                })
                .await
        })?;
        let columns = CELL_COLUMNS
            .iter()
            .zip(columns)
            .map(|(column, values)| (column.0, column.1 == 0, arrays::bytes(py, &values)));
        Ok((arrays::bytes(py, &labels), columns.collect()))
    }

    fn export(&self, py: Python, keywords: Keywords) -> PyResult<u64> {
        let column: Option<String> = keywords.take("labels_column")?;
        let export = Export {
            swc: keywords.take("swc")?,
            parquet: keywords.take("parquet")?,
            table: keywords.take("table")?,
            index: keywords.take("index")?,
            labels: keywords.labels("labels", column.as_deref())?,
            unit: keywords.parsed("unit")?.unwrap_or_default(),
            spacing: keywords.take("spacing")?.unwrap_or(0.0),
            soma_radius: keywords.take("soma_radius")?,
            force: keywords.take("force")?.unwrap_or(false),
        };
        keywords.into_client()?;
        wait(py, &self.runtime, async || export.run(&self.skeletons).await)
    }

    /// Writes a table, and returns the counts as JSON.
    fn attach(&self, py: Python, keywords: Keywords, path: PathBuf) -> PyResult<String> {
        let ((given, columns), force) = (keywords.point_table("points")?, keywords.take("force")?.unwrap_or(false));
        keywords.into_client()?;
        let attach = Attach { table: given.table()?, columns: &columns };
        serde_json::to_string(&wait(py, &self.runtime, async || attach.write(&self.skeletons, &path, force).await)?)
            .map_err(errors::other)
    }

    /// Each row's label, and its vertex, distance and path, which are NaN where it has no skeleton.
    fn places<'py>(&self, py: Python<'py>, keywords: Keywords) -> PyResult<[Bytes<'py>; 2]> {
        let (given, columns) = keywords.point_table("points")?;
        keywords.into_client()?;
        let attach = Attach { table: given.table()?, columns: &columns };
        let places =
            wait(py, &self.runtime, async || attach.places(&self.skeletons).await?.1.collect::<job::Result<Vec<_>>>())?;
        let numbers = |(vertex, distance, path): (u32, f32, f64)| [vertex.into(), distance.into(), path];
        let (labels, numbers): (Vec<_>, Vec<_>) =
            places.into_iter().map(|(label, place)| (label, place.map_or([f64::NAN; 3], numbers))).unzip();
        Ok([arrays::bytes(py, &labels), arrays::bytes(py, &numbers)])
    }
}
