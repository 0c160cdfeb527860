//! From the pieces of a cutout that stands alone to one skeleton a label.

use cutout::Bounds;
use skeleton::{CleanUp, Finished, Finishing, Label, Piece, Pieces};

use crate::{Error, Request, find_somata, voxel_size};

/// Does for the pieces of one request what the merge does for those of a job: see [`skeleton::Fused::finish`].
///
/// A label that is left with no vertex is left out.
pub fn assemble(
    request: &Request,
    pieces: Vec<Piece>,
    clean_up: Option<&CleanUp>,
    simplify: f32,
) -> Result<Vec<(Label, Finished)>, Error> {
    let (size, voxels) = (voxel_size(request.resolution)?, Bounds::new([0; 3], request.cutout.shape()));
    let (mut pieces, mut skeletons) = (pieces.into_iter().peekable(), Vec::new());
    while let Some(label) = pieces.peek().map(|piece| piece.label) {
        request.check_cancelled()?;
        let own = Pieces::alone(std::iter::from_fn(|| pieces.next_if(|piece| piece.label == label)));
        let somata = find_somata(&own.masks, voxels, size, request.params)?;
        let finished = own.fuse(size, request.params.tracing(), somata).finish(Finishing {
            clean_up: clean_up.copied(),
            simplify,
            ..Finishing::default()
        });
        skeletons.extend((!finished.skeleton.vertices.is_empty()).then_some((label, finished)));
    }
    Ok(skeletons)
}
