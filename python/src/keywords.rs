//! Keyword arguments to the job's own types.

use std::{fmt::Display, num::NonZero, ops::Range, str::FromStr};

use cost::WhatIf;
use forge::{Points, Unit};
use job::tables::{
    Agglomeration, Pairs, PointColumns, Table, parse_dollars, parse_labels, parse_range, parse_shape, parse_unit,
};
use job::{Additions, Client, CostOptions, Objects, Request, Source};
use pyo3::{prelude::*, types::PyDict};
use volume::Mip;

use crate::{arrays, errors};

/// Igneous's switches for what is always on, and the command's own.
const IGNORED: &str = "sharded fix_branching fix_borders spatial_index dust_local cross_section_label_repair_sec json \
                       log_level log_format";

/// The keywords that have not been taken yet.
#[derive(FromPyObject)]
pub struct Keywords<'py>(Bound<'py, PyDict>);

/// Labels or points: a path or list as text, a table as CSV, or the values themselves.
#[derive(FromPyObject)]
pub enum Given<T> {
    Text(String),
    Table { csv: String },
    Values(T),
}

/// Sets each field from the keyword of the same name, if that was given.
macro_rules! set {
    ($keywords:ident => $target:expr; $($field:ident),* $(; $($optional:ident),*)?) => {
        $($target.$field = $keywords.take(stringify!($field))?.unwrap_or($target.$field);)*
        $($($target.$optional = $keywords.take(stringify!($optional))?;)*)?
    };
}

impl<'py> Keywords<'py> {
    /// A keyword's value, converted from `V`, or parsed if it is text.
    fn take_as<V: FromPyObjectOwned<'py>, T, E: Display>(
        &self,
        name: &str,
        convert: impl Fn(V) -> T,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        let converted = match value.extract() {
            Ok(value) => Ok(convert(value)),
            Err(_) => parse(value.str()?.to_str()?),
        };
        converted.map(Some).map_err(|cause| errors::parameter(format!("{name} cannot be {value:.80}: {cause}")))
    }

    pub fn take<T: FromPyObjectOwned<'py> + FromStr<Err: Display>>(&self, name: &str) -> PyResult<Option<T>> {
        self.take_as(name, |value| value, str::parse)
    }

    fn shape(&self, name: &str) -> PyResult<Option<[u32; 3]>> {
        self.take_as(name, |shape| shape, parse_shape)
    }

    fn given<T: FromPyObjectOwned<'py>>(&self, name: &str, expected: &str) -> PyResult<Option<Given<T>>> {
        self.take_as(name, |given| given, |_| Err(format!("expected a path, a table or {expected}")))
    }

    pub fn what_if(&self) -> PyResult<WhatIf> {
        let needed = || errors::parameter("an estimate needs a volume, or else size and task_seconds");
        Ok(WhatIf {
            size: self.shape("size")?.ok_or_else(needed)?,
            task_seconds: self.take("task_seconds")?.ok_or_else(needed)?,
            chunk: self.shape("chunk_size")?.unwrap_or(WhatIf::CHUNK),
            sharded: self.take("sharded_input")?.unwrap_or(false),
            in_google_cloud: self.take("google_input")?.unwrap_or(false),
            edits: self.take("edits")?,
        })
    }

    /// Refuses any keyword that is then left.
    pub fn into_job(self, volume: &str) -> PyResult<(Client, Request, CostOptions)> {
        let request = self.request(volume)?;
        self.into_client().map(|(client, costs)| (client, request, costs))
    }

    /// The same for a call that has no volume.
    pub fn into_client(self) -> PyResult<(Client, CostOptions)> {
        let (mut client, mut costs) = (skelfleet::console::client(), CostOptions::default());
        client.threads = self.take::<NonZero<usize>>("threads")?;
        client.memory_mib = self.take("memory_mib")?;
        costs.budget = self.take_as("budget", |dollars| dollars, parse_dollars)?;
        set!(self => costs; seed; target, vcpus, speed_factor, prices, sample_sec, sample_tasks);
        match self.0.keys().iter().map(|key| key.to_string()).find(|key| !IGNORED.split(' ').any(|it| it == key)) {
            Some(key) => Err(errors::parameter(format!(
                "{key} is no keyword, since there is no flag --{} here",
                key.replace('_', "-")
            ))),
            None => Ok((client, costs)),
        }
    }

    fn request(&self, volume: &str) -> PyResult<Request> {
        let mut request = Request::parse(volume).map_err(errors::of_job)?;
        request.out = self
            .take_as("out", |out: String| store::Location::parse(&out), |_| Err("expected a path"))?
            .transpose()
            .map_err(errors::of_job)?;
        request.source.mip = self.take_as("mip", Mip::Resolution, str::parse)?.unwrap_or(request.source.mip);
        request.source.resolution = self.take_as("resolution", |sizes| sizes, Source::parse_resolution)?;
        let axes = self.take::<String>("axes")?.map(|order| Source::parse_axes(&order)).transpose();
        request.source.axes = axes.map_err(|cause| errors::parameter(format!("axes cannot be used: {cause}")))?;
        let factors = self.take_as("downsample", |factors| factors, Source::parse_downsample)?;
        request.source.downsample = factors.unwrap_or(request.source.downsample);
        set!(self => request.source; allow_image);
        request.shape = self.shape("shape")?.unwrap_or(request.shape);
        request.block = self.shape("block")?;
        for (range, name) in request.ranges.iter_mut().zip(["xrange", "yrange", "zrange"]) {
            *range = self.take_as(name, |[start, end]: [i64; 2]| Range { start, end }, parse_range)?;
        }
        set!(self => request; fix_autapses; keep_fragments);
        request.keep_fragments =
            request.keep_fragments.or(self.take("delete_fragments")?.map(|deletes: bool| !deletes));
        set!(self => request.teasar; scale, soma_detect, soma_accept, soma_scale, soma_const, dust_threshold; max_paths);
        request.teasar.constant = self.take("const")?.unwrap_or(request.teasar.constant);
        set!(self => request.merge; min_cable_length, tick_threshold, min_shards, unsharded, heal; max_cable_length, max_labels_per_shard, simplify);
        set!(self => request.extras; fix_avocados, dust_global, cross_section);
        let level = morphology::Filling::LEVELS.get(self.take::<usize>("fill_holes")?.unwrap_or(0));
        request.extras.fill_holes = *level.ok_or_else(|| errors::parameter("fill_holes must be from 0 to 3"))?;
        let column: Option<String> = self.take("labels_column")?;
        (request.labels, request.targets) = (self.labels("labels", column.as_deref())?, self.points("targets")?);
        request.somas = self.points("somas")?;
        (request.objects, request.additions) = (self.objects()?, self.additions(column.as_deref())?);
        Ok(request)
    }

    pub fn additions(&self, labels_column: Option<&str>) -> PyResult<Additions> {
        let mut additions = Additions::default();
        set!(self => additions; link; graph_rate);
        set!(self => additions.waivers; fill_missing, masked_edges, allow_noise);
        additions.unmapped = self.parsed("unmapped")?;
        additions.exclude_labels = self.labels("exclude-labels", labels_column)?.unwrap_or_default();
        Ok(additions)
    }

    pub fn objects(&self) -> PyResult<Objects> {
        let columns = self.take_as("agglomeration_columns", |names| names, Agglomeration::parse_columns)?;
        let pairs = match self.given::<String>("agglomeration", "pairs of ids")? {
            Some(Given::Text(path) | Given::Values(path)) => {
                Some(Pairs::File(store::Location::parse(&path).map_err(errors::of_job)?))
            }
            Some(Given::Table { csv }) => Some(Pairs::Csv(csv)),
            None => None,
        };
        Ok(Objects {
            agglomeration: pairs.map(|pairs| Agglomeration { pairs, columns }),
            timestamp: self.parsed("timestamp")?,
        })
    }

    /// A keyword's value, parsed from its text.
    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> PyResult<Option<T>> {
        let value = self.take::<String>(name)?.map(|text| text.parse()).transpose();
        value.map_err(|cause| errors::parameter(format!("{name} cannot be used: {cause}")))
    }

    pub fn labels(&self, flag: &'static str, column: Option<&str>) -> PyResult<Option<Vec<u64>>> {
        let read = self.given(&flag.replace('-', "_"), "ids")?.map(|labels| match labels {
            Given::Text(text) => parse_labels(flag, &text, column),
            Given::Table { csv } => Table::Text(&csv).labels(flag, column),
            Given::Values(ids) => Ok(ids),
        });
        read.transpose().map_err(errors::of_job)
    }

    fn point_columns(&self, flag: &str) -> PyResult<PointColumns> {
        let split = |names: &str| Ok::<_, String>(names.split(',').map(Into::into).collect());
        Ok(PointColumns {
            points: self.take_as(&format!("{flag}_column"), |names| names, split)?.unwrap_or_default(),
            label: self.take(&format!("{flag}_label"))?,
            unit: self.take_as(&format!("{flag}_unit"), Unit::VoxelsOf, parse_unit)?,
        })
    }

    pub fn point_table(&self, flag: &str) -> PyResult<(Given<Vec<u8>>, PointColumns)> {
        Ok((
            self.given(flag, "points")?.ok_or_else(|| errors::parameter(format!("{flag} are needed")))?,
            self.point_columns(flag)?,
        ))
    }

    pub fn points(&self, flag: &'static str) -> PyResult<Option<Points>> {
        let columns = self.point_columns(flag)?;
        let no_unit = || errors::parameter(format!("--{flag}-unit is needed for an array of points"));
        let read = |given| match given {
            Given::<Vec<u8>>::Values(bytes) => Ok(Points {
                coordinates: arrays::values(&bytes),
                labels: Vec::new(),
                unit: columns.unit.ok_or_else(no_unit)?,
            }),
            given => given.table()?.points(flag, &columns).map_err(errors::of_job),
        };
        self.given(flag, "points")?.map(read).transpose()
    }
}

impl<T> Given<T> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        match self {
            Self::Text(path) => Ok(Table::File(path.as_ref())),
            Self::Table { csv } => Ok(Table::Text(csv)),
            Self::Values(_) => Err(errors::parameter("the points must be a path or a DataFrame")),
        }
    }
}
