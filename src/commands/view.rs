//! `skelfleet view`: look at a result in Neuroglancer, or as a picture.

use std::path::PathBuf;

use clap::Args;
use futures::TryStreamExt;
use job::{Job, Skeletons, refuse_absent};
use store::Store;
use volume::{Format, Source, Volume};

use super::export::unwritable;
use crate::flags::LabelFlags;
use crate::viewer::{Camera, Picture, Server, link};
use crate::words::count;
use crate::{Result, note, say};

const PICTURE_SIZE: [usize; 2] = [1200, 900];

/// The flags of `view`.
#[derive(Debug, Args)]
pub struct View {
    /// The skeleton folder, from skelfleet or Igneous, or a volume that points at one
    #[arg(value_name = "OUT")]
    out: String,
    #[command(flatten)]
    labels: LabelFlags,
    /// How many of the largest cells to show, without --labels
    #[arg(long, value_name = "N", default_value_t = 12, conflicts_with = "labels")]
    largest: usize,
    /// Draw the skeletons into this file, and serve nothing
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, conflicts_with = "png")]
    port: Option<u16>,
    /// The Neuroglancer client that the link opens
    #[arg(long, value_name = "URL", default_value = "https://neuroglancer-demo.appspot.com/", conflicts_with = "png")]
    viewer: String,
}

impl View {
    pub(super) async fn run(self) -> Result {
        let (chosen, published) = (self.labels.ids()?, Skeletons::open(&self.out).await?);
        let were_chosen = chosen.is_some();
        let mut labels = match chosen {
            Some(labels) => labels,
            None => published.largest(self.largest).await?,
        };
        let (mut skeletons, mut absent) = (Vec::new(), Vec::new());
        for (label, skeleton) in published.read(&labels).try_collect::<Vec<_>>().await? {
            match skeleton {
                Some(skeleton) => skeletons.push(skeleton),
                None => absent.push(label),
            }
        }
        if were_chosen {
            refuse_absent(published.location(), &absent)?;
        }
        labels.retain(|label| !absent.contains(label));
        let Some(camera) = Camera::framing(&skeletons) else {
            anyhow::bail!("{} has no skeleton to show", published.location())
        };

        if let Some(path) = &self.png {
            let mut picture = Picture::new(PICTURE_SIZE);
            picture.draw([0; 2], PICTURE_SIZE, &camera, &skeletons);
            std::fs::write(path, picture.to_png()).map_err(|cause| unwritable(path, &cause))?;
            say!("{} in {}", count(labels.len() as u64, "skeleton"), path.display());
            return Ok(());
        }
        let (format, volume) = volume_of(&published).await.unzip();
        let server = Server::bind(self.port.unwrap_or(0), published.folder, volume).await?;
        say!("{}", link(&self.viewer, server.url(), format, &labels, &camera));
        if format.is_none() {
            note!("Only the skeletons are shown, since their volume is not in a place and form that the viewer reads.");
        }
        note!("Open the link in a browser on this machine. Serving read-only until Ctrl-C.");
        server.run().await
    }
}

/// The volume that the skeletons came from, if the viewer would put it where they are.
async fn volume_of(published: &Skeletons) -> Option<(Format, Store)> {
    let source = match Job::open(published.location()).await {
        // Supervoxels would not have the skeletons' labels.
        Ok(job) if job.spec().forge.mapping.is_some() => return None,
        Ok(job) => job.spec().source.clone(),
        Err(_) => Source { format: Some(Format::Precomputed), ..Source::new(published.location().parent()?) },
    };
    let volume = Volume::open(&source).await.ok().filter(|_| source.resolution.is_none() && source.axes.is_none())?;
    let format = Some(volume.info().format).filter(|&format| format != Format::File)?;
    Some((format, Store::open(volume.location()).await.ok()?))
}
