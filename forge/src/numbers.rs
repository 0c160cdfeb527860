//! A long list of numbers that takes little room in `job.json`.

use std::{fmt::Write, sync::Arc};

use serde::{Deserialize, Serialize};

/// In a file, the differences between them in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Numbers(pub Arc<[u64]>);

impl From<Numbers> for String {
    fn from(numbers: Numbers) -> Self {
        let (mut text, mut last) = (String::new(), 0);
        for &number in numbers.0.iter() {
            write!(text, "{:x} ", number.wrapping_sub(std::mem::replace(&mut last, number)))
                .expect("memory takes every write");
        }
        text
    }
}

impl TryFrom<String> for Numbers {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut number = 0_u64;
        let numbers = text.split_whitespace().map(|step| {
            number = number.wrapping_add(u64::from_str_radix(step, 16)?);
            Ok(number)
        });
        numbers.collect::<Result<_, _>>().map(Self)
    }
}
