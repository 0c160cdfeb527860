//! Turns a dense array of any integer type and layout into runs.

use fearless_simd::{Level, Simd, dispatch};

use crate::{Builder, Cutout, CutoutVoxel, TooLarge, mark_changes};

/// How one voxel is stored. A boolean is one unsigned byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// 1, 2, 4 or 8.
    pub bytes: usize,
    /// Whether it is in two's complement. A negative label is an error.
    pub signed: bool,
    /// Whether its most significant byte comes first.
    pub big_endian: bool,
}

/// A view of an array, as NumPy has them.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a> {
    /// Holds every voxel, at any alignment.
    pub bytes: &'a [u8],
    /// Where voxel 0,0,0 starts in `bytes`.
    pub first: usize,
    /// Voxels along x, y and z.
    pub shape: [usize; 3],
    /// Bytes from one voxel to the next along x, y and z. They may be zero or negative.
    pub strides: [isize; 3],
    /// The type of a voxel.
    pub element: Element,
}

/// An array that cannot become a cutout.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DenseError {
    /// The array is too large.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// A voxel is below zero.
    #[error("it holds the negative label {0}; labels must be 0 (background) or more")]
    Negative(i64),
    /// The view does not fit its bytes.
    #[error("its shape, strides and type do not fit its bytes")]
    Layout,
}

impl Element {
    /// An unsigned, little-endian integer.
    pub const fn unsigned(bytes: usize) -> Self {
        Self { bytes, signed: false, big_endian: false }
    }

    #[inline(always)]
    fn bits<const N: usize>(self, stored: [u8; N]) -> u64 {
        let mut padded = [0; 8];
        padded[..N].copy_from_slice(&stored);
        let bits = u64::from_le_bytes(padded);
        if self.big_endian { bits.swap_bytes() >> (64 - 8 * N) } else { bits }
    }
}

impl<'a> Dense<'a> {
    /// An array with no gaps. `order` names the axes from the fastest to the slowest: `[0, 1, 2]` is Fortran's.
    pub fn packed(bytes: &'a [u8], shape: [usize; 3], order: [usize; 3], element: Element) -> Self {
        let (mut strides, mut stride) = ([0; 3], element.bytes as isize);
        for axis in order {
            strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis] as isize);
        }
        Self { bytes, first: 0, shape, strides, element }
    }

    /// The box of this shape whose first voxel is `from`.
    pub fn crop(self, from: CutoutVoxel, shape: [usize; 3]) -> Self {
        assert!((0..3).all(|axis| from[axis] + shape[axis] <= self.shape[axis]), "the box must lie within the array");
        Self { first: self.offset(from), shape, ..self }
    }

    /// Finds the runs.
    pub fn to_cutout(&self) -> Result<Cutout, DenseError> {
        if self.shape.contains(&0) {
            return Ok(Cutout::filled(self.shape, 0)?);
        }
        let reach = |axis: usize| self.strides[axis] as i128 * (self.shape[axis] as i128 - 1);
        crate::check_shape(self.shape)?;
        let lowest = self.first as i128 + (0..3).map(|axis| reach(axis).min(0)).sum::<i128>();
        let highest = self.first as i128 + (0..3).map(|axis| reach(axis).max(0)).sum::<i128>();
        if lowest < 0 || highest + self.element.bytes as i128 > self.bytes.len() as i128 {
            return Err(DenseError::Layout);
        }
        match self.element.bytes {
            1 => self.convert::<1>(),
            2 => self.convert::<2>(),
            4 => self.convert::<4>(),
            8 => self.convert::<8>(),
            _ => Err(DenseError::Layout),
        }
    }

    fn convert<const N: usize>(&self) -> Result<Cutout, DenseError> {
        let step = |axis: usize| if self.shape[axis] > 1 { self.strides[axis].unsigned_abs() } else { usize::MAX };
        let along_z = step(2) < step(0).min(step(1));
        let mut view = *self;
        if along_z {
            view.shape.swap(1, 2);
            view.strides.swap(1, 2);
        }
        let mut builder = Builder::new(view.shape)?;
        let all_bits = match along_z || step(1) < step(0) {
            true => dispatch!(Level::new(), _ => view.push_by_columns::<N>(&mut builder)),
            false => dispatch!(Level::new(), simd => view.push_by_rows::<N>(simd, &mut builder)),
        };
        let cutout = builder.finish();
        let unused = 64 - 8 * N;
        if self.element.signed && ((all_bits << unused) as i64) < 0 {
            let labels = cutout.runs.iter().map(|run| (cutout.label(run.id) << unused) as i64 >> unused);
            return Err(DenseError::Negative(labels.min().unwrap_or(-1)));
        }
        Ok(if along_z { swap_y_and_z(cutout) } else { cutout })
    }

    /// For arrays whose fastest axis is x. Returns the OR of all labels.
    #[inline(always)]
    fn push_by_rows<const N: usize>(&self, simd: impl Simd, builder: &mut Builder) -> u64 {
        let (mut starts, mut gathered, mut all_bits) = (vec![0; self.shape[0].div_ceil(64)], Vec::new(), 0);
        for z in 0..self.shape[2] {
            for y in 0..self.shape[1] {
                let row = self.line::<N>([0, y, z], 0, &mut gathered);
                mark_changes(simd, row, &mut starts);
                builder.push_row(&starts, 0, |x| {
                    let label = self.element.bits(row[x]);
                    all_bits |= label;
                    label
                });
            }
        }
        all_bits
    }

    /// For arrays whose fastest axis is y: compares whole columns, and so marks the changes of all rows at once.
    #[inline(always)]
    fn push_by_columns<const N: usize>(&self, builder: &mut Builder) -> u64 {
        let [width, height, depth] = self.shape;
        let words = width.div_ceil(64);
        let (mut marks, mut starts) = (vec![0u64; words * height], vec![0; words]);
        let (mut gathered_left, mut gathered_right, mut all_bits) = (Vec::new(), Vec::new(), 0);
        for z in 0..depth {
            marks.fill(0);
            for x in 1..width {
                let left = self.line::<N>([x - 1, 0, z], 1, &mut gathered_left);
                let right = self.line::<N>([x, 0, z], 1, &mut gathered_right);
                let bit = 1 << (x % 64);
                for ((mark, left), right) in marks[x / 64 * height..][..height].iter_mut().zip(left).zip(right) {
                    *mark |= if left != right { bit } else { 0 };
                }
            }
            for y in 0..height {
                starts.iter_mut().enumerate().for_each(|(word, bits)| *bits = marks[word * height + y]);
                builder.push_row(&starts, 0, |x| {
                    let label = self.element.bits(self.voxel::<N>(self.offset([x, y, z])));
                    all_bits |= label;
                    label
                });
            }
        }
        all_bits
    }

    /// The voxels from `start` to the end of `axis`, copied to `gathered` if they are not side by side.
    #[inline(always)]
    fn line<'b, const N: usize>(
        &'b self,
        start: CutoutVoxel,
        axis: usize,
        gathered: &'b mut Vec<[u8; N]>,
    ) -> &'b [[u8; N]] {
        let (first, stride, length) = (self.offset(start), self.strides[axis], self.shape[axis]);
        if stride == N as isize {
            return self.bytes[first..][..length * N].as_chunks().0;
        }
        gathered.clear();
        gathered.extend((0..length).map(|index| self.voxel::<N>(first.wrapping_add_signed(index as isize * stride))));
        gathered
    }

    #[inline(always)]
    fn voxel<const N: usize>(&self, offset: usize) -> [u8; N] {
        self.bytes[offset..][..N].as_chunks().0[0]
    }

    #[inline(always)]
    /// Where a voxel starts in `bytes`.
    pub fn offset(&self, at: [usize; 3]) -> usize {
        (0..3)
            .fold(self.first, |sum, axis| sum.wrapping_add_signed((at[axis] as isize).wrapping_mul(self.strides[axis])))
    }
}

fn swap_y_and_z(cutout: Cutout) -> Cutout {
    let [width, depth, height] = cutout.shape;
    let (mut runs, mut row_starts) = (Vec::with_capacity(cutout.runs.len()), vec![0]);
    for z in 0..depth {
        for y in 0..height {
            runs.extend_from_slice(cutout.row(z, y));
            row_starts.push(runs.len() as u32);
        }
    }
    Cutout { shape: [width, height, depth], row_starts, runs, wide_labels: cutout.wide_labels }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_layout_gives_the_labels_that_were_put_in() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..400 {
            let shape = [random.usize(1..200), random.usize(1..12), random.usize(1..6)];
            let element = Element { bytes: 1 << random.u8(..4), signed: random.bool(), big_endian: random.bool() };
            let mut order = [0, 1, 2];
            random.shuffle(&mut order);
            let (mut strides, mut first, mut size) = ([0; 3], random.usize(..3), element.bytes);
            for axis in order {
                size *= [1, 1, 2][random.usize(..3)];
                let is_reversed = random.u8(..4) == 0;
                strides[axis] = if is_reversed { -(size as isize) } else { size as isize };
                first += if is_reversed { size * (shape[axis] - 1) } else { 0 };
                size *= shape[axis];
            }
            let (mut bytes, mut label, layout) =
                (vec![0xaa; size + 3], 0, Dense { bytes: &[], first, shape, strides, element });
            let expected = Cutout::from_fn(shape, |at| {
                if random.u8(..5) == 0 {
                    label = random.u64(..) >> (64 - 8 * element.bytes + usize::from(element.signed));
                }
                let voxel = &mut bytes[layout.offset(at)..][..element.bytes];
                voxel.copy_from_slice(&label.to_le_bytes()[..element.bytes]);
                if element.big_endian {
                    voxel.reverse();
                }
                label
            });
            assert_eq!(Dense { bytes: &bytes, ..layout }.to_cutout().unwrap(), expected.unwrap());
        }
    }

    #[test]
    fn negative_labels_and_views_past_their_bytes_are_refused() {
        let view =
            Dense::packed(&[1, 0, 0xfe, 0xff], [2, 1, 1], [0, 1, 2], Element { signed: true, ..Element::unsigned(2) });
        assert!(matches!(view.to_cutout(), Err(DenseError::Negative(-2))));
        assert!(matches!(Dense { first: 1, ..view }.to_cutout(), Err(DenseError::Layout)));
        assert!(matches!(Dense { strides: [-2, 0, 0], ..view }.to_cutout(), Err(DenseError::Layout)));
    }
}
