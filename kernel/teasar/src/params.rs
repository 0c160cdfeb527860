//! The settings of TEASAR.

use serde::{Deserialize, Serialize};
use skeleton::Tracing;

use crate::Error;

/// How finely objects are traced. Lengths are in the unit of the resolution, usually nanometres.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Params {
    /// A path covers a ball of radius `scale` × depth + `constant` around each vertex.
    pub scale: f32,
    /// See [`Self::scale`].
    pub constant: f32,
    /// How strongly paths keep to the centre.
    pub pdrf_scale: f32,
    /// How sharply the penalty falls with depth.
    pub pdrf_exponent: f32,
    /// An object deeper than this has its voids filled, and may have a soma.
    pub soma_detect: f32,
    /// A body that is deeper than this, with its nucleus, and not much longer than it is wide is a soma.
    pub soma_accept: f32,
    /// A branch of a soma is a neurite if it gets `soma_scale` × `soma_detect` + `soma_const` away from the body.
    pub soma_scale: f32,
    /// See [`Self::soma_scale`].
    pub soma_const: f32,
    /// An object of at most this many voxels is dust.
    pub dust_threshold: u64,
    /// The most paths traced in one object.
    pub max_paths: Option<u32>,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            scale: 4.0,
            constant: 10.0,
            pdrf_scale: 100_000.0,
            pdrf_exponent: 4.0,
            soma_detect: 1100.0,
            soma_accept: 3500.0,
            soma_scale: 1.0,
            soma_const: 300.0,
            dust_threshold: 1000,
            max_paths: None,
        }
    }
}

impl Params {
    /// What the merge must know of these.
    pub fn tracing(&self) -> Tracing {
        let Self { scale, constant, dust_threshold, .. } = *self;
        Tracing { scale, constant, soma_margin: self.soma_margin(), dust_threshold }
    }

    /// How far the ball of a vertex with this depth reaches beyond that.
    pub(crate) fn reach_beyond(&self, depth: f32) -> f32 {
        if depth > self.soma_detect { f32::INFINITY } else { (self.scale - 1.0) * depth + self.constant }
    }

    /// The most that it may in an object with a soma.
    pub(crate) fn soma_reach(&self) -> f32 {
        self.soma_detect.min(self.soma_margin())
    }

    fn soma_margin(&self) -> f32 {
        self.soma_scale * self.soma_detect.min(f32::MAX) + self.soma_const
    }

    /// Refuses values that have no meaning, naming the first by its flag.
    pub fn validate(&self) -> Result<(), Error> {
        let refuse = |name, value: f32, rule| Err(Error::Parameter { name, value: value.into(), rule });
        for (name, value) in [("scale", self.scale), ("pdrf-exponent", self.pdrf_exponent)] {
            if !(value > 0.0 && value.is_finite()) {
                return refuse(name, value, "a finite number above 0");
            }
        }
        for (name, value) in
            [("const", self.constant), ("soma-scale", self.soma_scale), ("soma-const", self.soma_const)]
        {
            if !(value >= 0.0 && value.is_finite()) {
                return refuse(name, value, "a finite number, 0 or more");
            }
        }
        for (name, value) in [("soma-detect", self.soma_detect), ("soma-accept", self.soma_accept)] {
            if value.is_nan() || value <= 0.0 {
                return refuse(name, value, "a number above 0");
            }
        }
        if !(0.0..=1e20).contains(&self.pdrf_scale) {
            return refuse("pdrf-scale", self.pdrf_scale, "a number from 0 to 1e20");
        }
        if self.max_paths == Some(0) {
            return refuse("max-paths", 0.0, "1 or more");
        }
        Ok(())
    }
}

/// A resolution as the kernel computes with it, if it is one that keeps squared distances finite and normal.
pub fn voxel_size(resolution: [f64; 3]) -> Result<[f32; 3], Error> {
    let refuse = |value, rule| Err(Error::Parameter { name: "resolution", value, rule });
    if let Some(value) = resolution.into_iter().find(|size| !(1e-10..=1e10).contains(size)) {
        return refuse(value, "a number from 1e-10 to 1e10");
    }
    let shortest = resolution.into_iter().fold(f64::INFINITY, f64::min);
    match resolution.into_iter().find(|&size| size > 10_000.0 * shortest) {
        Some(value) => refuse(value, "at most 10,000 times the voxel's shortest side"),
        None => Ok(resolution.map(|size| size as f32)),
    }
}
