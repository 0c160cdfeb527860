//! Numbers in words.

use std::time::Duration;

use indicatif::HumanCount;

/// A number with its noun: "1 task", "2,000 tasks".
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn duration(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds).unwrap_or_default().as_secs() {
        0..10 => format!("{seconds:.2} s"),
        whole @ 10..120 => format!("{whole} s"),
        whole @ 120..7200 => format!("{} min", whole / 60),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
