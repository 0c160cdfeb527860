//! Places each point of a table on its own neuron.
//!
//! The points are sorted by label, so that each skeleton is read once, and their places are sorted back into the table's
//! order. Both sorts go through temporary files once they are large.

use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float32Array, Float64Array, Int64Array, UInt64Array};
use arrow_schema::DataType;
use forge::Unit;
use futures::TryStreamExt;
use machine::Sorter;
use rayon::prelude::*;
use skeleton::{Place, Point};

use super::file::{NewFile, unwritable};
use crate::tables::{PointColumns, PointTable, Reading, Table, Writer, is_parquet};
use crate::{Error, Job, Result, Skeletons};

const ADDED: [&str; 4] = ["label", "vertex", "distance_nm", "path_nm"];
/// How many points are in memory while their skeletons are read.
const POINTS_AT_ONCE: usize = 1 << 21;

/// A table of points to place.
#[derive(Clone, Copy, Debug)]
pub struct Attach<'a> {
    /// Each row has a point and names its label.
    pub table: Table<'a>,
    /// Which columns those are.
    pub columns: &'a PointColumns,
}

/// What became of the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Attached {
    /// All of them.
    pub rows: u64,
    /// Those whose label has a skeleton.
    pub placed: u64,
    /// Those of them on another tree than the label's first, whose path leads to that tree's own root.
    pub on_other_trees: u64,
    /// The mean of their distances, in nm.
    pub mean_distance_nm: f64,
}

/// One row's label, and its vertex, distance and path if that has a skeleton.
pub type AttachedPoint = (u64, Option<(u32, f32, f64)>);

fn scratch_error(cause: io::Error) -> Error {
    Error::Refused(format!("cannot sort the points in the temporary folder, which TMPDIR names: {cause}"))
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl Attach<'_> {
    fn open(&self) -> Reading<PointTable<'_>> {
        let table = PointTable::open(self.table, "points", self.columns)?;
        match table.label_columns[..] {
            [Some(_)] => Ok(table),
            [None] => Err("no column names the points' labels; give one with --points-label".into()),
            _ => Err("--points-column must name one point of each row".into()),
        }
    }

    /// Each row's place, in the table's order.
    pub async fn places(
        &self,
        skeletons: &Skeletons,
    ) -> Result<(Attached, impl Iterator<Item = Result<AttachedPoint>> + use<>)> {
        let table = self.table.reading("points", || self.open())?;
        // A voxel stands for its centre.
        let (side, corner) = match table.unit {
            Unit::Nanometres(length) => ([length; 3], None),
            Unit::VoxelsOf(size) => (size, Some([0.0; 3])),
            Unit::Voxels => {
                let geometry = Job::open(skeletons.location()).await?.spec().forge.geometry;
                let corner = std::array::from_fn(|a| {
                    geometry.corner[a] - geometry.voxel_offset[a] as f64 * geometry.resolution[a]
                });
                (geometry.resolution, Some(corner))
            }
        };
        let (mut by_label, mut attached) = (Sorter::<4>::default(), Attached::default());
        self.table.reading("points", || {
            table.each_point(|point, label| {
                let [x, y, z] = [0, 1, 2]
                    .map(|a| corner.map_or(point[a] * side[a], |it| (point[a].floor() + 0.5) * side[a] + it[a]));
                let [x, y, z] = [x, y, z].map(|at| (at as f32).to_bits());
                attached.rows += 1;
                Ok(by_label.push([label, attached.rows, join(x, y), z.into()])?)
            })
        })?;

        let (mut points, mut by_row, roots) = (by_label.sorted(), Sorter::<4>::default(), skeletons.roots().await?);
        while let some @ [_, ..] =
            &points.by_ref().take(POINTS_AT_ONCE).collect::<io::Result<Vec<_>>>().map_err(scratch_error)?[..]
        {
            let groups: std::collections::HashMap<_, _> =
                some.chunk_by(|a, b| a[0] == b[0]).map(|group| (group[0][0], group)).collect();
            let mut labels: Vec<_> = groups.keys().copied().collect();
            skeletons.sort_for_reading(&mut labels);
            let mut batches = std::pin::pin!(skeletons.read_batches(&labels));
            while let Some(batch) = batches.try_next().await? {
                let batch = roots.of(&batch).await?.into_iter().zip(batch);
                let batch: Vec<_> = batch.map(|(roots, (label, stored))| (groups[&label], stored, roots)).collect();
                let places = batch.par_iter().map(|(group, stored, roots)| {
                    let rooted = stored.as_ref().map(|stored| stored.skeleton.rooted(*roots, skeleton::ROOT_RADIUS));
                    let point = |&[_, _, xy, z]: &[u64; 4]| -> Point {
                        [xy, xy >> 32, z].map(|bits| f32::from_bits(bits as u32))
                    };
                    let locate = rooted.as_ref().map(skeleton::Rooted::locator);
                    group.iter().map(|it| locate.as_ref()?(point(it))).collect::<Vec<Option<Place>>>()
                });
                for (&[label, row, ..], place) in
                    batch.iter().flat_map(|it| it.0).zip(places.collect::<Vec<_>>().into_iter().flatten())
                {
                    attached.placed += u64::from(place.is_some());
                    attached.on_other_trees += u64::from(place.is_some_and(|place| !place.is_in_first_tree));
                    attached.mean_distance_nm += place.map_or(0.0, |place| place.distance.into());
                    let [vertex, path] =
                        place.map_or([u64::MAX; 2], |it| [join(it.vertex, it.distance.to_bits()), it.path.to_bits()]);
                    by_row.push([row, label, vertex, path]).map_err(scratch_error)?;
                }
            }
        }
        attached.mean_distance_nm /= attached.placed.max(1) as f64;
        let unpack = |[_, label, vertex, path]: [u64; 4]| {
            (
                label,
                (vertex != u64::MAX)
                    .then(|| (vertex as u32, f32::from_bits((vertex >> 32) as u32), f64::from_bits(path))),
            )
        };
        Ok((attached, by_row.sorted().map(move |row| row.map(unpack).map_err(scratch_error))))
    }

    /// Writes the table again with four more columns: Parquet if the name ends so, and otherwise CSV.
    pub async fn write(&self, skeletons: &Skeletons, path: &Path, force: bool) -> Result<Attached> {
        let ((new, file), table) =
            (NewFile::create("out", path, force)?, self.table.reading("points", || self.open())?);
        // A column of labels that has the name already is not repeated.
        let skipped = usize::from(table.label_columns[0].is_some_and(|column| table.names[column] == ADDED[0]));
        if let Some(name) = table.names.iter().find(|name| ADDED[skipped..].contains(&name.as_str())) {
            return Err(Error::Refused(format!(
                "the table has a column {name}, which `attach` adds; rename or remove it"
            )));
        }
        let names = table.names.iter().cloned().chain(ADDED[skipped..].iter().map(|&name| name.into())).collect();
        let types = if is_parquet(path) && table.is_text() {
            self.table.reading("points", || column_types(self.open()?))?
        } else {
            Vec::new()
        };
        let (attached, mut places) = self.places(skeletons).await?;
        let mut write = || {
            let mut writer = Writer::new(file.try_clone()?, is_parquet(path), Vec::clone(&names))?;
            for batch in self.open()?.all_columns()? {
                let batch = batch?;
                let places = places.by_ref().take(batch.lines.len()).collect::<Result<Vec<_>>>()?;
                if places.len() < batch.lines.len() {
                    return Err("the table of points has changed meanwhile".into());
                }
                let added: [ArrayRef; 4] = [
                    Arc::new(UInt64Array::from_iter_values(places.iter().map(|it| it.0))),
                    Arc::new(Int64Array::from_iter(places.iter().map(|it| Some(i64::from(it.1?.0))))),
                    Arc::new(Float32Array::from_iter(places.iter().map(|it| Some(it.1?.1)))),
                    Arc::new(Float64Array::from_iter(places.iter().map(|it| Some((it.1?.2 * 1e3).round() / 1e3)))),
                ];
                let mut columns = batch.columns;
                for (column, kind) in columns.iter_mut().zip(&types) {
                    *column = arrow_cast::cast(column, kind)?;
                }
                writer.write(columns.into_iter().chain(added.into_iter().skip(skipped)).collect())?;
            }
            writer.finish(Vec::new())
        };
        write().map_err(|cause| unwritable(path, cause))?;
        new.finish().map(|()| attached)
    }
}

/// For each column of a text, the type that holds all its cells without loss. So `007` stays text.
fn column_types(table: PointTable) -> Reading<Vec<DataType>> {
    const TYPES: [DataType; 4] = [DataType::Int64, DataType::UInt64, DataType::Float64, DataType::Utf8];
    let fits = |cell: &str| {
        let digits = cell.trim_start_matches('-');
        let is_plain = digits.starts_with(|c: char| c.is_ascii_digit())
            && !(digits.starts_with('0') && digits[1..].starts_with(|c: char| c.is_ascii_digit()));
        let is_float = cell.parse().is_ok_and(f64::is_finite)
            && (digits.len() < 16 || digits.contains('.'))
            && (digits.contains(['.', '-', '+']) || !digits.contains(['e', 'E']));
        [cell.parse::<i64>().is_ok(), cell.parse::<u64>().is_ok(), is_float]
            .map(|fits| fits && is_plain || cell.is_empty())
    };
    let mut possible = vec![[true; 3]; table.names.len()];
    for batch in table.all_columns()? {
        for (possible, column) in possible.iter_mut().zip(batch?.columns) {
            for cell in column.as_string::<i32>().iter().flatten() {
                possible.iter_mut().zip(fits(cell)).for_each(|(possible, fits)| *possible &= fits);
            }
        }
    }
    Ok(possible.iter().map(|possible| TYPES[possible.iter().position(|&it| it).unwrap_or(3)].clone()).collect())
}
