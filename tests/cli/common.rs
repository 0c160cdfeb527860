//! A folder to run the binary in, and volumes to put there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cutout::Cutout;
use serde_json::Value;
use skeleton::Skeleton;
use store::{Location, Store};
use tempfile::TempDir;

pub const RESOLUTION: [f64; 3] = [16.0, 16.0, 40.0];
/// The middle one of the three chunks that [`tube`] runs through.
pub const MIDDLE_CHUNK: &str = "volume/0/32-64_0-32_0-32.gz";

/// Label 7 along x, in a volume of 96×64×32 that is otherwise empty.
pub fn tube() -> Cutout {
    Cutout::from_fn([96, 64, 32], |[_, y, z]| if y.abs_diff(16) < 4 && z.abs_diff(16) < 3 { 7 } else { 0 }).unwrap()
}

/// A tube with round ends: its label, its ends in voxels, and its radius in nanometres.
pub type Tube = (u64, [f64; 3], [f64; 3], f64);

pub fn paint(shape: [usize; 3], resolution: [f64; 3], tubes: &[Tube]) -> Cutout {
    let mut labels = vec![0; shape.iter().product()];
    for &(label, from, to, radius) in tubes {
        let [xs, ys, zs] = [0, 1, 2].map(|a| {
            let margin = radius / resolution[a] + 1.0;
            (from[a].min(to[a]) - margin) as usize..shape[a].min((from[a].max(to[a]) + margin) as usize)
        });
        let from_start = |at: [f64; 3]| [0, 1, 2].map(|a| (at[a] - from[a]) * resolution[a]);
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let axis = from_start(to);
        for (y, z) in ys.flat_map(|y| zs.clone().map(move |z| (y, z))) {
            for x in xs.clone() {
                let at = from_start([x as f64, y as f64, z as f64]);
                let along = (dot(at, axis) / dot(axis, axis).max(1e-9)).clamp(0.0, 1.0);
                if dot(at, at) - 2.0 * along * dot(at, axis) + along * along * dot(axis, axis) <= radius * radius {
                    labels[x + shape[0] * (y + shape[1] * z)] = label;
                }
            }
        }
    }
    Cutout::from_fn(shape, |[x, y, z]| labels[x + shape[0] * (y + shape[1] * z)]).unwrap()
}

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Holds `labels` as `volume`, in chunks of 32³.
    pub fn with(labels: &Cutout) -> Self {
        Self::with_placed(labels, [0; 3], RESOLUTION)
    }

    pub fn with_placed(labels: &Cutout, offset: [i64; 3], resolution: [f64; 3]) -> Self {
        let sandbox = Self::empty();
        sandbox.write_volume("volume", labels, offset, resolution);
        sandbox
    }

    pub fn write_volume(&self, name: &str, labels: &Cutout, offset: [i64; 3], resolution: [f64; 3]) {
        let write = async {
            let store = Store::open(&Location::from_path(self.path(name))?).await?;
            volume::write_raw(&store, labels, offset, resolution, [32; 3]).await
        };
        skelfleet::block_on(write).unwrap().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The words of `line` are its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skelfleet"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail with one error, which holds each of `causes`.
    #[track_caller]
    pub fn fails(&self, line: &str, causes: &[&str]) {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{line}: {:?} {text}", output.status);
        // On a slow machine a line of progress may come first.
        let starts_a_line = text.lines().any(|line| line.starts_with("error: "));
        assert!(starts_a_line && text.matches("error: ").count() == 1, "{line}: {text}");
        assert!(causes.iter().all(|cause| text.contains(cause)), "{line}: {text}");
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.json(name);
        edit(&mut value);
        fs::write(self.path(name), value.to_string()).unwrap();
    }

    pub fn status(&self, out: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("status {out} --json"))).unwrap()
    }

    /// Every file in a folder and below it.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        collect(&self.path(folder), "", &mut files);
        files
    }

    /// A skeleton folder's files, less the job's own record, which holds times.
    pub fn result(&self, out: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = self.files(out);
        files.retain(|name, _| !name.starts_with("state/") && name != "job.json" && name != "report.json");
        assert!(files.contains_key("info"));
        files
    }

    /// Runs a job, unsharded, and reads its skeletons.
    #[track_caller]
    pub fn skeletons(&self, out: &str, flags: &str) -> BTreeMap<u64, Skeleton<[f32; 3]>> {
        self.ok(&format!("run volume --unsharded -o {out} {flags}"));
        let read = |(name, bytes): (String, Vec<u8>)| Some((name.parse().ok()?, parse_skeleton(&bytes)));
        self.result(out).into_iter().filter_map(read).collect()
    }
}

fn collect(folder: &Path, prefix: &str, files: &mut BTreeMap<String, Vec<u8>>) {
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            collect(&entry.path(), &format!("{name}/"), files);
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
}

/// From Neuroglancer's description, not through our own decoder, so that the two cannot share a mistake.
fn parse_skeleton(bytes: &[u8]) -> Skeleton<[f32; 3]> {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let mut next = || words.next().unwrap();
    let (vertices, edges) = (next(), next());
    Skeleton {
        vertices: (0..vertices).map(|_| [(); 3].map(|()| f32::from_bits(next()))).collect(),
        edges: (0..edges).map(|_| [next(), next()]).collect(),
        radii: (0..vertices).map(|_| f32::from_bits(next())).collect(),
    }
}

/// Fails unless the skeleton is one tree, and returns how far it reaches along an axis.
#[track_caller]
pub fn reach_of_one_tree(skeleton: &Skeleton<[f32; 3]>, axis: usize) -> f32 {
    let mut tree: Vec<_> = (0..skeleton.vertices.len()).collect();
    for edge in &skeleton.edges {
        let [kept, joined] = edge.map(|vertex| tree[vertex as usize]);
        assert_ne!(kept, joined, "a cycle");
        tree.iter_mut().filter(|tree| **tree == joined).for_each(|tree| *tree = kept);
    }
    assert_eq!(skeleton.edges.len() + 1, skeleton.vertices.len(), "several trees");
    assert!(skeleton.radii.iter().all(|radius| radius.is_finite() && *radius > 0.0));
    let places = || skeleton.vertices.iter().map(|vertex| vertex[axis]);
    places().fold(f32::MIN, f32::max) - places().fold(f32::MAX, f32::min)
}
