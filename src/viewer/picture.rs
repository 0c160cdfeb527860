//! Draws skeletons as shaded strands, and saves them as PNG.

use std::array::from_fn;

use skeleton::{Point, Skeleton};

use super::Camera;

/// Samples along each side of a pixel.
const FINE: usize = 2;
const BACKGROUND: [u8; 3] = [14, 16, 22];
/// A strand is drawn this much as thick as its neurite, so that twigs stay visible, within these pixels.
const THICKNESS: f32 = 0.25;
const RADII: [f32; 2] = [0.7, 5.0];
/// The side of a letter in pixels.
const LETTER: usize = 16;

pub(crate) struct Picture {
    size: [usize; 2],
    /// Each sample's colour, and how far away that is.
    samples: Vec<([u8; 3], f32)>,
}

impl Picture {
    pub fn new(size: [usize; 2]) -> Self {
        Self { size, samples: vec![(BACKGROUND, f32::MAX); size[0] * size[1] * FINE * FINE] }
    }

    /// Fits the camera's view into a panel, and draws each skeleton in a colour of its own.
    pub fn draw(&mut self, corner: [usize; 2], size: [usize; 2], camera: &Camera, skeletons: &[Skeleton<Point>]) {
        let [min, max] = camera.seen;
        let span: Point = from_fn(|axis| (max[axis] - min[axis]).max(1e-3));
        let zoom = 0.92 * FINE as f32 * (size[0] as f32 / span[0]).min(size[1] as f32 / span[1]);
        let middle = [0, 1].map(|axis| (FINE * (2 * corner[axis] + size[axis])) as f32 / 2.0);
        for (number, skeleton) in skeletons.iter().enumerate() {
            let colour = colour(number);
            let ball = |vertex: u32| {
                let seen = camera.see(skeleton.vertices[vertex as usize]);
                let [x, y] = [0, 1].map(|axis| middle[axis] + zoom * (seen[axis] - min[axis].midpoint(max[axis])));
                let [least, most] = RADII.map(|radius| radius * FINE as f32);
                let radius = (skeleton.radii[vertex as usize] * zoom * THICKNESS).max(least).min(most);
                [x, y, zoom * seen[2], radius, 1.0 - 0.6 * (seen[2] - min[2]) / span[2]]
            };
            for [from, to] in skeleton.edges.iter().map(|edge| edge.map(ball)) {
                let length = (to[0] - from[0]).hypot(to[1] - from[1]);
                let steps = if length.is_finite() { length as usize + 1 } else { continue };
                for share in (0..=steps).map(|step| step as f32 / steps as f32) {
                    self.stamp(from_fn(|part| from[part] + (to[part] - from[part]) * share), colour);
                }
            }
        }
    }

    fn stamp(&mut self, [x, y, away, radius, light]: [f32; 5], colour: [f32; 3]) {
        let [width, height] = self.size.map(|side| side * FINE);
        let around = |at: f32, side: usize| (at - radius) as usize..side.min((at + radius + 1.0) as usize);
        for row in around(y, height) {
            for column in around(x, width) {
                let squared = radius * radius - (column as f32 + 0.5 - x).powi(2) - (row as f32 + 0.5 - y).powi(2);
                let (sample, bulge) = (&mut self.samples[row * width + column], squared.sqrt());
                if squared > 0.0 && away - bulge < sample.1 {
                    *sample = (colour.map(|part| (part * light * (0.45 + 0.55 * bulge / radius)) as u8), away - bulge);
                }
            }
        }
    }

    /// Writes a line of ASCII text at the top of a panel.
    pub fn write(&mut self, corner: [usize; 2], line: usize, text: &str) {
        let (side, width) = (LETTER * FINE, self.size[0] * FINE);
        let (left, top) = (corner[0] * FINE + side / 2, corner[1] * FINE + side / 2 + line * side * 5 / 4);
        for (number, letter) in text.bytes().enumerate() {
            let dots = font8x8::legacy::BASIC_LEGACY[usize::from(letter % 128)];
            for (down, right) in (0..side * side).map(|sample| (sample / side, sample % side)) {
                let column = left + number * side + right;
                if dots[down * 8 / side] >> (right * 8 / side) & 1 == 1 && column < width {
                    self.samples[(top + down) * width + column] = ([235; 3], f32::MIN);
                }
            }
        }
    }

    /// The picture as 8-bit RGB: <https://www.w3.org/TR/png-3/>.
    pub fn to_png(&self) -> Vec<u8> {
        let [width, height] = self.size;
        let mut rows = Vec::new();
        for y in 0..height {
            for (x, part) in (0..3 * width).map(|byte| (byte / 3, byte % 3)) {
                let sample =
                    |n: usize| self.samples[(y * FINE + n / FINE) * width * FINE + x * FINE + n % FINE].0[part];
                rows.push(((0..FINE * FINE).map(|n| usize::from(sample(n))).sum::<usize>() / (FINE * FINE)) as u8);
            }
        }
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header().and_then(|mut png| png.write_image_data(&rows)).expect("the rows fit the size");
        file
    }
}

/// Hues a golden angle apart, so that any number of them differ.
fn colour(number: usize) -> [f32; 3] {
    let hue = (0.55 + number as f32 * 0.381_966).fract() * 6.0;
    [5.0, 3.0, 1.0].map(|shift: f32| {
        let sector = (shift + hue) % 6.0;
        255.0 * (1.0 - 0.68 * sector.min(4.0 - sector).clamp(0.0, 1.0))
    })
}
