//! `skelfleet demo`: a first job that needs no data, account or network.

use std::path::PathBuf;

use clap::Args;
use job::Request;
use store::{Location, Store};
use volume::Source;

use crate::{Result, flags::MachineFlags, note, say, synthetic};

/// Marks the folder as the demo's, so that a second run may write there.
const MARKER: &str = "README.txt";
const MARKER_TEXT: &str = "Made-up neurons from `skelfleet demo`. This folder may be deleted.\n";

/// The flags of `demo`.
#[derive(Debug, Args)]
pub struct Demo {
    /// Where to make the volume
    #[arg(default_value = "skelfleet-demo")]
    folder: PathBuf,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Demo {
    pub(super) async fn run(self) -> Result {
        let (folder, location) = (self.folder.display(), Location::from_path(&self.folder)?);
        let store = Store::open(&location).await?;
        let is_ours = store.get(MARKER).await?.is_some_and(|text| text == MARKER_TEXT);
        if !is_ours && self.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            anyhow::bail!("{folder} already holds other files; run `skelfleet demo NEW_FOLDER`");
        }
        if store.head("info").await?.is_none() {
            note!("Growing a small volume of neurons in {folder}");
            store.put(MARKER, MARKER_TEXT).await?;
            volume::write_raw(&store, &synthetic::neurons(), [0; 3], synthetic::RESOLUTION, [64; 3]).await?;
        }
        let request =
            Request { shape: synthetic::SHAPE.map(|side| side as u32 / 2), ..Request::new(Source::new(location)) };
        super::run::run_here(&self.machine.client().begin(request, &Default::default()).await?, &self.machine).await?;
        say!("\nNext:");
        say!("  skelfleet view {folder}    # look at them in Neuroglancer, or add --png FILE");
        say!("  skelfleet status {folder}/skeletons_mip_0    # see where the time went");
        say!("  skelfleet run VOLUME --mip N    # skeletonize your own segmentation");
        say!("{folder} is a Neuroglancer precomputed volume with skeletons, which CloudVolume opens as it is.");
        Ok(())
    }
}
