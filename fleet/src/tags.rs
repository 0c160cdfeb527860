//! Reads the tags that `terraform/queue.tf` writes.

use std::collections::HashMap;

use store::Location;

use crate::{Error, Fleet, Result, Target};

const VERSION: &str = "1";

impl Fleet {
    /// The fleet that a queue's tags describe, or `None` if its workers are someone else's to start.
    pub fn from_tags(tags: &HashMap<String, String>) -> Result<Option<Self>> {
        let tag = |name: &str| tags.get(&format!("skelfleet:{name}")).map(String::as_str);
        let bad = |name: &str| Error::Tag(format!("skelfleet:{name} is {}", tag(name).unwrap_or("missing")));
        let number = |name| tag(name).and_then(|text| text.parse().ok()).filter(|&n: &u64| n > 0).ok_or(bad(name));
        let locations = |kind: &str| {
            let names = (0..).map(|index| format!("{kind}:{index}"));
            let parsed = names.map_while(|name| Some(Location::parse(tag(&name)?).map_err(|_| bad(&name))));
            parsed.collect::<Result<Vec<_>>>()
        };
        match tag("version") {
            None => return Ok(None),
            Some(VERSION) => {}
            Some(_) => return Err(bad("version")),
        }
        let target = match tag("target") {
            Some("fargate") => match tag("service").unwrap_or_default().split('/').collect::<Vec<_>>()[..] {
                [_, cluster, service] => Target::Fargate {
                    cluster: cluster.into(),
                    service: service.into(),
                    image: tag("image").map(Into::into),
                },
                _ => return Err(bad("service")),
            },
            Some("lambda") => Target::Lambda { seconds: number("seconds")? },
            _ => return Err(bad("target")),
        };
        Ok(Some(Self {
            target,
            max_workers: number("max-workers")?,
            threads: number("threads")?,
            memory_mib: number("memory-mib")?,
            disk_mib: number("disk-mib")?,
            is_x86: tag("architecture") == Some("x86_64"),
            keys: tag("keys").unwrap_or_default().split_whitespace().map(Into::into).collect(),
            inputs: locations("input")?,
            outputs: locations("output")?,
        }))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn lambda_with(changes: &[(&str, &str)]) -> Result<Option<Fleet>> {
        let usual = [
            ("version", "1"),
            ("target", "lambda"),
            ("seconds", "900"),
            ("max-workers", "8"),
            ("threads", "1"),
            ("memory-mib", "2048"),
            ("disk-mib", "10240"),
            ("input:0", "s3://lab/volume"),
            ("output:0", "s3://lab/volume/skeletons"),
            ("output:1", "s3://results"),
        ];
        let tags = usual.iter().chain(changes).map(|(name, value)| (format!("skelfleet:{name}"), value.to_string()));
        Fleet::from_tags(&tags.collect())
    }

    #[test]
    fn a_queue_without_our_tags_has_no_fleet() {
        assert_eq!(Fleet::from_tags(&HashMap::from([("Project".into(), "x".into())])).unwrap(), None);
    }

    #[test]
    fn a_wrong_tag_is_named() {
        for (name, value) in [("version", "2"), ("target", "ec2"), ("threads", "0"), ("max-workers", "many")] {
            let text = lambda_with(&[(name, value)]).unwrap_err().to_string();
            assert!(text.contains(&format!("skelfleet:{name} is {value}")), "{text}");
        }
        assert!(lambda_with(&[("target", "fargate")]).unwrap_err().to_string().contains("service is missing"));
    }
}
