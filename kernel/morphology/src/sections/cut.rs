//! Where a plane crosses the rows of voxels, and how much of its area lies in each.

use std::array::from_fn;

use super::Plane;

/// No component of a normal is smaller, so that no formula needs a special case.
const LEAST_COMPONENT: f64 = 1e-6;
/// A plane that only grazes a voxel's edge still passes from there to the next.
const GRAZE: f64 = 1e-5;

/// The plane `normal` · (p − `centre`) = 0 in voxel indices, with a positive x component.
pub struct Cut {
    /// The first x of the bounds, and the one past the last.
    limits: [i32; 2],
    centre: [i32; 3],
    normal: [f64; 3],
    over_x: f64,
    /// Half of how far the row's own y and z can move the product: the larger part and the smaller.
    spreads: [f64; 2],
    over_spreads: [f64; 2],
    /// The plane's area within one row.
    pub row_area: f64,
}

impl Cut {
    pub fn new(plane: &Plane, size: [f64; 3], limits: [i32; 2]) -> Self {
        let length = |vector: [f64; 3]| vector.iter().map(|part| part * part).sum::<f64>().sqrt();
        let sign = if plane.normal[0] < 0.0 { -1.0 } else { 1.0 };
        let scaled: [f64; 3] = from_fn(|axis| sign * f64::from(plane.normal[axis]) * size[axis]);
        let normal = scaled.map(|part| part / length(scaled));
        let normal = normal.map(|part| if part.abs() >= LEAST_COMPONENT { part } else { LEAST_COMPONENT });
        let physical = from_fn(|axis| normal[axis] / size[axis]);
        let [y, z] = [normal[1].abs() / 2.0, normal[2].abs() / 2.0];
        Self {
            limits,
            centre: plane.voxel,
            normal,
            over_x: 1.0 / normal[0],
            spreads: [y.max(z), y.min(z)],
            over_spreads: [0.5 / y.max(z), 0.125 / (y * z)],
            row_area: size[1] * size[2] * length(physical) / physical[0],
        }
    }

    fn offset(&self, y: i32, z: i32) -> f64 {
        self.normal[1] * f64::from(y - self.centre[1]) + self.normal[2] * f64::from(z - self.centre[2])
    }

    /// The voxels of a row that the plane passes through, within the limits.
    #[inline]
    pub fn crossing(&self, y: i32, z: i32) -> [i32; 2] {
        let limits = self.limits;
        let middle = f64::from(self.centre[0] - limits[0]) + 0.5 - self.offset(y, z) * self.over_x;
        let reach = (self.spreads[0] + self.spreads[1] + GRAZE) * self.over_x;
        let within = |x: f64| limits[0] + (x as i32).clamp(0, limits[1] - limits[0]);
        [within(middle - reach), within(middle + reach + 1.0)]
    }

    /// Whether a run holds all of a crossing, and the limits cut none off.
    #[inline]
    pub fn is_held(&self, crossing: [i32; 2], run: [i32; 2]) -> bool {
        (run[0].max(self.limits[0] + 1) <= crossing[0]) & (crossing[1] <= run[1].min(self.limits[1] - 1))
    }

    /// The share of the plane's area within a row that lies in these voxels.
    pub fn share(&self, [start, end]: [i32; 2], y: i32, z: i32) -> f64 {
        let ([wide, narrow], offset) = (self.spreads, self.offset(y, z));
        // The distribution of a sum of two uniform numbers, less a half.
        let below = |x: i32| {
            let level = self.normal[0] * (f64::from(x - self.centre[0]) - 0.5) + offset;
            let distance = level.abs().min(wide + narrow);
            let in_corner = (distance - (wide - narrow)).max(0.0);
            (distance * self.over_spreads[0] - in_corner * in_corner * self.over_spreads[1]).copysign(level)
        };
        below(end) - below(start)
    }
}
