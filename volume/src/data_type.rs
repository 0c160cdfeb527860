//! How the numbers that a format stores become labels.

use cutout::{Builder, Cutout, Dense, Element, spans};

use crate::codec;

/// The type of a stored voxel, and what the metadata says is to be done to its value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DataType {
    pub element: Element,
    is_float: bool,
    rescaling: Option<Rescaling>,
    /// Any larger value marks a voxel that has no label.
    last_label: u64,
}

/// The label is the stored value × `slope` + `intercept`.
#[derive(Clone, Copy, Debug)]
struct Rescaling {
    slope: f64,
    intercept: f64,
    /// What the format calls the two.
    fields: &'static str,
}

impl DataType {
    /// The little-endian type with a name such as `uint32`.
    pub fn named(name: &str) -> Result<Self, String> {
        let lowercase = name.to_ascii_lowercase();
        let bytes = match lowercase.as_str() {
            "bool" | "int8" | "uint8" => 1,
            "int16" | "uint16" | "float16" => 2,
            "int32" | "uint32" | "float32" => 4,
            "int64" | "uint64" | "float64" => 8,
            _ => return Err(not_labels(name)),
        };
        let element = Element { signed: lowercase.starts_with('i'), ..Element::unsigned(bytes) };
        Ok(Self { element, is_float: lowercase.starts_with('f'), rescaling: None, last_label: u64::MAX })
    }

    /// The type that NumPy writes as `<u4`, for example.
    pub fn from_numpy(code: &str) -> Result<Self, String> {
        let (kind, bytes) = code.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1).unwrap_or_default();
        let name = match (kind, bytes.parse::<u8>().map(|bytes| u32::from(bytes) * 8)) {
            ("b", Ok(8)) => "bool".into(),
            ("u", Ok(bits)) => format!("uint{bits}"),
            ("i", Ok(bits)) => format!("int{bits}"),
            ("f", Ok(bits)) => format!("float{bits}"),
            _ => code.into(),
        };
        Ok(Self::named(&name)?.big_endian(code.starts_with('>')))
    }

    pub fn big_endian(self, big_endian: bool) -> Self {
        Self { element: Element { big_endian, ..self.element }, ..self }
    }

    pub fn rescaled(self, slope: f64, intercept: f64, fields: &'static str) -> Self {
        Self { rescaling: ((slope, intercept) != (1.0, 0.0)).then_some(Rescaling { slope, intercept, fields }), ..self }
    }

    /// Takes every value above this one for background.
    pub fn ending_at(self, last_label: u64) -> Self {
        Self { last_label, ..self }
    }

    pub fn is_float(self) -> bool {
        self.is_float
    }

    pub fn bytes(self) -> usize {
        self.element.bytes
    }

    /// The labels in a view of voxels of this type.
    pub fn cutout(self, voxels: Dense) -> codec::Result<Cutout> {
        if !self.is_float && self.rescaling.is_none() && self.last_label == u64::MAX {
            return Ok(voxels.to_cutout()?);
        }
        // Equal bits are equal labels, so each run is converted only once.
        let bits = Dense { element: Element { signed: false, ..self.element }, ..voxels }.to_cutout()?;
        let mut labels = Builder::new(bits.shape())?;
        for (id, x) in bits.rows().flat_map(|(y, z)| spans(bits.row(y, z))) {
            labels.push(self.label_of_bits(bits.label(id)).map_err(codec::Error::Other)?, x.len());
        }
        Ok(labels.finish())
    }

    /// The label of a chunk that was never written, from the fill value in the metadata. NaN says that there is none.
    pub fn fill_label(self, whole: Option<u64>, value: f64) -> Result<u64, String> {
        match whole {
            Some(whole) if !self.is_float && self.rescaling.is_none() => Ok(self.unless_reserved(whole)),
            _ if value.is_nan() => Ok(0),
            _ => self.label_of_number(value),
        }
    }

    /// The same, from the bytes of one voxel.
    pub fn fill_label_of_bytes(self, stored: &[u8]) -> Result<u64, String> {
        let bits = self.bits_of(stored);
        self.fill_label(Some(bits).filter(|_| self.number_of(bits) >= 0.0), self.number_of(bits))
    }

    pub fn label_of_bytes(self, stored: &[u8]) -> Result<u64, String> {
        self.label_of_bits(self.bits_of(stored))
    }

    fn bits_of(self, stored: &[u8]) -> u64 {
        let next = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.element.big_endian { stored.iter().fold(0, next) } else { stored.iter().rfold(0, next) }
    }

    #[inline]
    fn number_of(self, bits: u64) -> f64 {
        let unused = 64 - 8 * self.bytes();
        match (self.is_float, self.bytes()) {
            (true, 2) => half::f16::from_bits(bits as u16).into(),
            (true, 4) => f32::from_bits(bits as u32).into(),
            (true, _) => f64::from_bits(bits),
            _ if self.element.signed => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }

    #[inline]
    fn label_of_bits(self, bits: u64) -> Result<u64, String> {
        match self.number_of(bits) {
            number if self.is_float || self.rescaling.is_some() || number < 0.0 => self.label_of_number(number),
            _ => Ok(self.unless_reserved(bits)),
        }
    }

    fn unless_reserved(self, label: u64) -> u64 {
        if label > self.last_label { 0 } else { label }
    }

    #[inline]
    fn label_of_number(self, stored: f64) -> Result<u64, String> {
        let value = self.rescaling.map_or(stored, |rescaling| stored * rescaling.slope + rescaling.intercept);
        // From 2 to the power of its digits on, a float cannot tell a whole number from the next.
        let digits = match (self.is_float, self.bytes()) {
            (true, 2) => half::f16::MANTISSA_DIGITS,
            (true, 4) => f32::MANTISSA_DIGITS,
            _ => f64::MANTISSA_DIGITS,
        };
        let label = value as u64;
        if label as f64 == value && label.max(stored.abs() as u64) >> digits == 0 {
            Ok(label)
        } else {
            Err(self.refusal(value, digits))
        }
    }

    #[cold]
    fn refusal(self, value: f64, digits: u32) -> String {
        let origin = self.rescaling.map(|rescaling| format!(" once its {} are applied", rescaling.fields));
        let cause = if value.fract() != 0.0 {
            "labels must be whole numbers; threshold or segment an image or a probability map first".into()
        } else if value < 0.0 {
            "labels must be 0 (background) or more".into()
        } else {
            format!("from 2^{digits} on such floats are rounded, so ids may have merged; export the labels as integers")
        };
        format!("it holds the value {value}{}, but {cause}", origin.unwrap_or_default())
    }
}

pub(crate) fn not_labels(data_type: &str) -> String {
    format!("its voxels are {data_type}, but labels must be integers, booleans or whole numbers in floats")
}
