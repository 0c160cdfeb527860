//! Opens what maps a job's stored ids to objects, and keeps the job's own copy of a table.

use std::sync::Arc;

use forge::Input;
use mapping::graphene::{Graph, GraphUrl, NamedBy, Pace, Timestamp};
use mapping::table::Table;
use mapping::{Mapping, Rule, Source, Unmapped};
use store::{Location, Store};
use tasks::read_json;

use crate::tables::{Agglomeration, SortedCopy};
use crate::{Error, Job, Result};

/// In the folder of fragments.
pub(crate) const TABLES: &str = "tables";
/// In the job's `state/`.
pub(crate) const GRAPH_RATE: &str = "graph-rate.json";

/// How a user asks for stored ids to be mapped. The default maps none, or on Graphene takes the roots of this moment.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// A table of each id's object.
    pub agglomeration: Option<Agglomeration>,
    /// On Graphene, the moment whose roots are traced.
    pub timestamp: Option<Timestamp>,
}

/// A rule, open on this machine before any job holds it.
#[derive(Clone, Debug)]
pub(crate) struct OpenRule {
    pub rule: Rule,
    pub mapping: Arc<Mapping>,
    /// A table that has yet to be stored.
    copy: Option<Arc<SortedCopy>>,
}

/// Opens a graph for the user's own command, whose few requests no fleet shares.
pub(crate) async fn open_graph(url: &GraphUrl, rate: Option<f64>) -> Result<Graph> {
    crate::cost_options::check_positive("graph-rate", rate, 1e6)?;
    Ok(Graph::open(url, NamedBy::User, Pace::new(Store::in_memory(), rate.unwrap_or(Pace::DEFAULT_RATE))).await?)
}

impl OpenRule {
    pub async fn of_table(table: &Agglomeration, unmapped: Option<Unmapped>) -> Result<Self> {
        let copy = table.sort().await?;
        let folder = Store::open(&Location::from_path(copy.folder.path())?).await?;
        let mapping = Mapping::Table(Table::open(&folder, &copy.name).await?).into();
        let rule =
            Rule { source: Source::Table { agglomeration: copy.name.clone() }, unmapped: unmapped.or(copy.unmapped) };
        Ok(Self { rule, mapping, copy: Some(copy.into()) })
    }

    pub async fn of_graph(
        url: &GraphUrl,
        graph: Graph,
        asked: Option<Timestamp>,
        fix_autapses: bool,
        unmapped: Option<Unmapped>,
    ) -> Result<Self> {
        let timestamp = graph.pin(asked).await?;
        let rule = Rule { source: Source::Graphene { graph: url.clone(), timestamp, fix_autapses }, unmapped };
        Ok(Self { rule, mapping: Mapping::Graphene { graph, timestamp, fix_autapses }.into(), copy: None })
    }

    /// One whose table, if it has one, the job holds already.
    pub async fn of_job(job: &Job, rule: Rule) -> Result<Self> {
        Ok(Self { mapping: job.open_mapping(&rule).await?.into(), rule, copy: None })
    }

    /// Gives the job its own copy of the table.
    pub async fn store(&self, job: &Job) -> Result {
        let (Some(copy), tables) = (&self.copy, job.tables().await?) else { return Ok(()) };
        for name in copy.name.files() {
            let file = copy.folder.path().join(&name);
            if tables.head(&name).await? != std::fs::metadata(&file).ok().map(|file| file.len()) {
                tables.upload(&name, &file).await?;
            }
        }
        Ok(())
    }
}

impl Job {
    pub(crate) async fn tables(&self) -> Result<Store> {
        Ok(self.fragments().await?.child(TABLES)?)
    }

    pub(crate) async fn graph_rate(&self) -> Result<Option<f64>> {
        Ok(read_json(&self.folder.state, GRAPH_RATE).await?.filter(|rate: &f64| *rate > 0.0))
    }

    async fn open_mapping(&self, rule: &Rule) -> Result<Mapping> {
        Ok(match &rule.source {
            Source::Table { agglomeration } => Mapping::Table(Table::open(&self.tables().await?, agglomeration).await?),
            &Source::Graphene { ref graph, timestamp, fix_autapses } => {
                let rate = self.graph_rate().await?.unwrap_or(Pace::DEFAULT_RATE);
                let pace = Pace::new(self.folder.work.child(&format!("graph-requests/{rate}"))?, rate);
                Mapping::Graphene { graph: Graph::open(graph, self.named_by, pace).await?, timestamp, fix_autapses }
            }
        })
    }

    /// The segmentation with its mapping, opened once.
    pub(crate) async fn input(&self) -> Result<&Input> {
        let open = async || {
            let mapping = match &self.spec().forge.mapping {
                Some(rule) => Some(self.open_mapping(rule).await?.into()),
                None => None,
            };
            Ok::<_, Error>(Input { volume: self.volume().await?.clone(), mapping })
        };
        self.input.get_or_try_init(open).await
    }
}
