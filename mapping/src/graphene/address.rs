//! Which graph is meant, and at what moment.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::{Host, Url};

/// One table of a Graphene server. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct GraphUrl {
    origin: Url,
    table: String,
}

impl GraphUrl {
    /// Whether a user's text is meant as one.
    pub fn is_meant(text: &str) -> bool {
        text.to_ascii_lowercase().starts_with("graphene://")
    }

    /// The host, with any port.
    pub fn host(&self) -> &str {
        &self.origin[url::Position::BeforeHost..url::Position::AfterPort]
    }

    pub(super) fn is_loopback(&self) -> bool {
        match self.origin.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    pub(super) fn is_safe_for_a_token(&self) -> bool {
        self.origin.scheme() == "https" || self.is_loopback()
    }

    pub(super) fn endpoint(&self, path: &str) -> String {
        let api = if path == "info" { "" } else { "api/v1/" };
        format!("{}segmentation/{api}table/{}/{path}", self.origin, self.table)
    }
}

impl FromStr for GraphUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "expected graphene://https://HOST/segmentation/table/TABLE, with no password or query";
        let rest = text.split_once("://").filter(|_| Self::is_meant(text)).ok_or(expected)?.1;
        let mut origin = Url::parse(rest.trim_start_matches("middleauth+")).or(Err(expected))?;
        let is_plain = origin.username().is_empty() && origin.password().is_none() && origin.query().is_none();
        let table = match origin.path().trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["segmentation", "table" | "1.0", table]
            | ["segmentation", "api", "v1", table]
            | ["segmentation", "api", "v1", "table", table] => table.to_owned(),
            _ => return Err(expected),
        };
        origin.set_path("");
        origin.set_fragment(None);
        if is_plain && ["http", "https"].contains(&origin.scheme()) {
            Ok(Self { origin, table })
        } else {
            Err(expected)
        }
    }
}

impl fmt::Display for GraphUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "graphene://{}segmentation/table/{}", self.origin, self.table)
    }
}

/// A moment in a graph's history, to the microsecond. It is written as an ISO date in UTC.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr, derive_more::Display,
)]
pub struct Timestamp(pub(super) jiff::Timestamp);

impl Timestamp {
    pub(super) fn from_seconds(seconds: f64) -> Option<Self> {
        jiff::Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok().filter(|_| seconds >= 0.0).map(Self)
    }

    pub(super) fn seconds(self) -> f64 {
        self.0.as_microsecond() as f64 / 1e6
    }
}

impl FromStr for Timestamp {
    type Err = &'static str;

    /// Reads Unix seconds, or an ISO date. One with no offset is in UTC.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        let parsed = match text.parse::<f64>() {
            Ok(seconds) => Self::from_seconds(seconds),
            Err(_) => text.parse().ok().or_else(in_utc).map(Self),
        };
        parsed.ok_or("expected Unix seconds, or a date such as 2026-03-01 or 2026-03-01T12:00:00Z")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_table_is_one_url() {
        let usual = "graphene://https://lab.example:8443/segmentation/table/fly";
        for path in ["table/fly/", "1.0/fly", "api/v1/fly", "api/v1/table/fly"] {
            let url: GraphUrl =
                format!("graphene://middleauth+https://lab.example:8443/segmentation/{path}").parse().unwrap();
            assert_eq!((url.to_string().as_str(), url.host()), (usual, "lab.example:8443"));
        }
        for wrong in [usual.replace("lab.", "me:secret@lab."), format!("{usual}?token=a"), usual.replace("https", "gs")]
        {
            assert!(wrong.parse::<GraphUrl>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_token_travels_without_tls_only_to_loopback() {
        let is_safe = |origin| {
            format!("graphene://{origin}/segmentation/table/a").parse::<GraphUrl>().unwrap().is_safe_for_a_token()
        };
        assert!(
            ["https://lab.example", "http://127.0.0.1:9", "http://[::1]", "http://localhost"].into_iter().all(is_safe)
        );
        assert!(
            !["http://lab.example", "http://localhost.lab.example", "http://127.0.0.1.lab.example"]
                .into_iter()
                .any(is_safe)
        );
    }

    #[test]
    fn dates_and_seconds_agree() {
        for text in ["1772323200", "2026-03-01", "2026-03-01 00:00", "2026-03-01T01:00:00+01:00"] {
            assert_eq!(text.parse::<Timestamp>().map(Timestamp::seconds), Ok(1_772_323_200.0), "{text}");
        }
        assert!(["-1", "NaN", "1772323200000", "March"].iter().all(|text| text.parse::<Timestamp>().is_err()));
    }
}
