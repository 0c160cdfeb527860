//! Reads many ranges in few requests.

use std::ops::Range;

use bytes::Bytes;

use crate::{Error, ErrorKind, Result, Store};

/// A gap this small is always read through: even with egress fees, that costs about what a request does.
const FREE_GAP: u64 = 4 << 10;
/// Wider gaps are read through, narrowest first, until a batch takes no more requests than this...
pub const ENOUGH_REQUESTS: usize = 32;
/// ...or the unwanted bytes pass both of these: an amount, and a multiple of the wanted ones.
const WASTE: u64 = 32 << 20;
const WASTE_FACTOR: u64 = 3;
/// Ranges are not joined past this size. On disk a request costs nothing, and small ones stay in the CPU's cache.
const LONGEST_REMOTE: u64 = 64 << 20;
const LONGEST_LOCAL: u64 = 1 << 20;

/// Some bytes of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The object.
    pub key: String,
    /// The bytes.
    pub range: Range<u64>,
}

/// One request that serves some of a batch of extents.
#[derive(Clone, Debug)]
pub struct Joined {
    whole: Extent,
    members: Vec<(usize, Range<u64>)>,
}

impl Joined {
    /// How many bytes the request reads.
    pub fn size(&self) -> u64 {
        self.whole.range.end - self.whole.range.start
    }
}

impl Store {
    /// Plans requests for a batch of extents. Each comes with a number of the caller's choice.
    pub fn join_extents(&self, mut extents: Vec<(usize, Extent)>) -> Vec<Joined> {
        extents.sort_by(|(_, a), (_, b)| (&a.key, a.range.start).cmp(&(&b.key, b.range.start)));
        let gap_before = |index: usize| {
            let (before, extent) = (&extents[index - 1].1, &extents[index].1);
            (before.key == extent.key).then(|| (extent.range.start.saturating_sub(before.range.end), index))
        };
        let mut gaps: Vec<(u64, usize)> = (1..extents.len()).filter_map(gap_before).collect();
        gaps.sort_unstable();

        let is_local = self.location.local_path().is_some();
        let wanted =
            extents.iter().fold(0u64, |sum, (_, extent)| sum.saturating_add(extent.range.end - extent.range.start));
        let mut allowance = if is_local { 0 } else { WASTE.max(wanted.saturating_mul(WASTE_FACTOR)) };
        let mut follows = vec![false; extents.len()];
        for (joins, (gap, index)) in gaps.into_iter().enumerate() {
            if gap > FREE_GAP && (gap > allowance || extents.len() - joins <= ENOUGH_REQUESTS) {
                break;
            }
            allowance = allowance.saturating_sub(gap);
            follows[index] = true;
        }

        let longest = if is_local { LONGEST_LOCAL } else { LONGEST_REMOTE };
        let mut requests: Vec<Joined> = Vec::new();
        for ((number, extent), follows) in extents.into_iter().zip(follows) {
            match requests.last_mut() {
                Some(last) if follows && extent.range.end - last.whole.range.start <= longest => {
                    last.whole.range.end = last.whole.range.end.max(extent.range.end);
                    last.members.push((number, extent.range));
                }
                _ => requests.push(Joined { members: vec![(number, extent.range.clone())], whole: extent }),
            }
        }
        requests
    }

    /// Makes one planned request, and gives each of its extents' number and bytes. The object must exist.
    pub async fn get_joined(&self, request: Joined) -> Result<Vec<(usize, Bytes)>> {
        let Joined { whole: Extent { key, range }, members } = request;
        let vanished = || Error::new(ErrorKind::NotFound, "read", self.location.join(&key), "it is no longer there");
        let bytes = self.get_range(&key, range.clone()).await?.ok_or_else(vanished)?;
        // A slice would keep the gaps in memory too.
        let has_gaps = members.iter().map(|(_, member)| member.end - member.start).sum::<u64>() < bytes.len() as u64;
        let cut = |(number, member): (usize, Range<u64>)| {
            let slice = bytes.slice((member.start - range.start) as usize..(member.end - range.start) as usize);
            (number, if has_gaps { Bytes::copy_from_slice(&slice) } else { slice })
        };
        Ok(members.into_iter().map(cut).collect())
    }
}
