//! Which label each region has: listed in order, or given by pins that run through the slices.

use std::ops::Range;

use cutout::DenseError;

use super::Header;
use crate::codec::pieces::Pieces;
use crate::codec::{Cursor, Error, Result, Uints, width_of};

const MISMATCH: Error = Error::Damaged("its boundaries do not match its labels");

pub(super) struct Labels<'a> {
    width: usize,
    unique: Uints<'a>,
    /// How many regions come before each slice, and then how many there are.
    regions_before: Vec<u64>,
    form: Form<'a>,
}

enum Form<'a> {
    /// Each region's place in the unique labels.
    Flat(Uints<'a>),
    /// Only what concerns the slices that are wanted is kept. A region that nothing names has `background`.
    Pinned { background: u64, pins: Vec<Pin>, singles: Vec<(u64, u64)> },
}

struct Pin {
    /// Counted within a slice.
    voxel: usize,
    slices: Range<usize>,
    label: u64,
}

impl<'a> Labels<'a> {
    pub fn parse(header: &Header, section: &'a [u8], wanted: Range<usize>) -> Result<Self> {
        let [width, height, depth] = header.shape;
        let mut cursor = Cursor(section);
        let background = if header.has_pins { cursor.uint(header.label_bytes)? } else { 0 };
        let count = cursor.size(8)?;
        let unique = cursor.uints(count, header.label_bytes)?;
        let signed = |label: u64| (label << (64 - 8 * header.label_bytes)) as i64 >> (64 - 8 * header.label_bytes);
        if header.is_signed
            && let Some(label) = unique.iter().chain([background]).map(signed).find(|&label| label < 0)
        {
            return Err(DenseError::Negative(label).into());
        }
        let mut regions_before = vec![0u64];
        for regions in cursor.uints(depth, width_of(width * height))?.iter() {
            regions_before.push(regions.saturating_add(regions_before[regions_before.len() - 1]));
        }
        if !header.has_pins {
            let form = Form::Flat(cursor.uints(regions_before[depth] as usize, width_of(count))?);
            return Ok(Self { width, unique, regions_before, form });
        }

        let widths = cursor.size(1)?;
        let [count_bytes, depth_bytes, region_bytes] = [0, 2, 4].map(|shift| 1 << (widths >> shift & 3));
        let (mut pins, mut singles) = (Vec::new(), Vec::new());
        for label in unique.iter() {
            let count = cursor.size(count_bytes)?;
            let tops = running_sums(cursor.uints(count, width_of(width * height * depth))?);
            for (top, below) in tops.zip(cursor.uints(count, depth_bytes)?.iter()) {
                let (z, voxel) = (top as usize / (width * height), top as usize % (width * height));
                let slices = z..z.saturating_add(below as usize).saturating_add(1);
                if slices.start < wanted.end && wanted.start < slices.end {
                    pins.push(Pin { voxel, slices, label });
                }
            }
            let count = cursor.size(count_bytes)?;
            let regions = running_sums(cursor.uints(count, region_bytes)?);
            let wanted = regions_before[wanted.start]..regions_before[wanted.end];
            singles.extend(regions.filter(|region| wanted.contains(region)).map(|region| (region, label)));
        }
        singles.sort_unstable();
        Ok(Self { width, unique, regions_before, form: Form::Pinned { background, pins, singles } })
    }

    /// Labels the pieces of slice `z`.
    #[inline(always)]
    pub fn apply(&self, z: usize, pieces: &mut Pieces) -> Result<()> {
        let regions = self.regions_before[z]..self.regions_before[z + 1];
        // Each region is first labelled with its number in the slice.
        let mut numbers = 0..regions.end - regions.start;
        pieces.label(|| numbers.next().ok_or(MISMATCH))?;
        if !numbers.is_empty() {
            return Err(MISMATCH);
        }
        let labels = match &self.form {
            Form::Flat(places) => {
                let places = regions.map(|region| places.get(region as usize) as usize);
                places
                    .map(|place| (place < self.unique.len()).then(|| self.unique.get(place)))
                    .collect::<Option<_>>()
                    .ok_or(MISMATCH)?
            }
            Form::Pinned { background, pins, singles } => {
                let mut labels = vec![*background; numbers.end as usize];
                let singles = &singles[singles.partition_point(|(region, _)| *region < regions.start)..];
                for &(region, label) in singles.iter().take_while(|(region, _)| *region < regions.end) {
                    labels[(region - regions.start) as usize] = label;
                }
                for pin in pins.iter().filter(|pin| pin.slices.contains(&z)) {
                    let (x, y) = (pin.voxel % self.width, pin.voxel / self.width);
                    labels[pieces.label_at(y * self.width.div_ceil(64) + x / 64, x % 64) as usize] = pin.label;
                }
                labels
            }
        };
        pieces.labels_mut().iter_mut().for_each(|number| *number = labels[*number as usize]);
        Ok(())
    }
}

fn running_sums(differences: Uints) -> impl Iterator<Item = u64> {
    differences.iter().scan(0u64, |sum, difference| {
        *sum = sum.wrapping_add(difference);
        Some(*sum)
    })
}
