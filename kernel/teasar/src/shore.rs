//! Samples the surface just behind each seam, which the task beyond it cannot see.
//!
//! That task's radii are too large wherever the nearest surface is on this side. The merge corrects them with these
//! voxels.

use cutout::{Components, Cutout};
use foldhash::HashMap;
use skeleton::{Label, Piece, Voxel};

use crate::Request;

/// Samples across a patch's radius. A radius that is measured to the nearest sample is then within a few percent.
const SAMPLES_A_RADIUS: f32 = 4.0;
const LEAST_SPACING: usize = 2;

/// For each label, voxels that lie just outside it.
#[derive(Default)]
pub struct Shores {
    seams: [[bool; 2]; 3],
    soma_detect: f32,
    voxels: HashMap<Label, Vec<Voxel>>,
}

impl Shores {
    pub fn new(request: &Request) -> Self {
        Self { seams: request.seams, soma_detect: request.params.soma_detect, voxels: HashMap::default() }
    }

    /// Looks inwards from the face at index `at` of the last of `axes`, if that is a seam. `patches` are those of
    /// the framed face.
    pub fn sound(
        &mut self,
        cutout: &Cutout,
        size: [f32; 3],
        [u, v, axis]: [usize; 3],
        at: usize,
        patches: &Components,
        depths: &HashMap<usize, f32>,
    ) {
        if !self.seams[axis][usize::from(at > 0)] {
            return;
        }
        for member in patches.members() {
            // A soma's depth ignores its voids.
            let Some(&depth) = depths.get(&member.component).filter(|&&depth| depth <= self.soma_detect) else {
                continue;
            };
            let [across, down] =
                [u, v].map(|axis| ((depth / size[axis] / SAMPLES_A_RADIUS) as usize).max(LEAST_SPACING));
            // No ball that is centred beyond the seam and fits through the patch reaches farther.
            let reach = ((depth / size[axis]) as usize).min(cutout.shape()[axis] - 1);
            if reach == 0 || member.y % down != 0 {
                continue;
            }
            for x in (member.x.start.next_multiple_of(across)..member.x.end).step_by(across) {
                let voxel = |steps: usize| {
                    let mut voxel = [at.abs_diff(steps); 3];
                    (voxel[u], voxel[v]) = (x - 1, member.y - 1);
                    voxel
                };
                let id = cutout.id_at(voxel(0));
                let (mut inside, mut outside) = (0, reach);
                if cutout.id_at(voxel(outside)) == id {
                    continue;
                }
                while outside - inside > 1 {
                    let middle = (inside + outside) / 2;
                    *(if cutout.id_at(voxel(middle)) == id { &mut inside } else { &mut outside }) = middle;
                }
                self.voxels.entry(Label(cutout.label(id))).or_default().push(Voxel(voxel(outside).map(|at| at as i32)));
            }
        }
    }

    /// Gives each label's voxels to its first piece.
    pub fn hand_to(mut self, pieces: &mut [Piece]) {
        for piece in pieces {
            piece.shore = self.voxels.remove(&piece.label).unwrap_or_default();
        }
    }
}
