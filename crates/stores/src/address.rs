//! What users type for an input or an output, taken apart or made safe to show.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::Error;

/// Query parameters whose values are shown. Any other may be a signature or a token under a name we do not know.
const HARMLESS_PARAMETERS: [&str; 22] = [
    "date", "day", "download", "dt", "end", "file", "filename", "format", "from", "hour", "limit", "month", "name",
    "offset", "page", "part", "path", "start", "to", "v", "version", "year",
];

pub(crate) enum Address<'a> {
    Local(&'a str),
    Web(Url),
    /// The path has no leading slash.
    Stored(Volume, &'a str),
}

/// A remote tree of files.
#[derive(Clone, Serialize, Deserialize, PartialEq, Eq, Hash)]
pub(crate) enum Volume {
    S3 {
        bucket: String,
    },
    /// A host and port, a name service, or nothing for Hadoop's default.
    Hdfs {
        authority: String,
    },
}

impl<'a> Address<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Address<'a>, Error> {
        let Some((scheme, rest)) = split_scheme(text) else { return Ok(Address::Local(text)) };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_start_matches('/');
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" => {
                Url::parse(text).map(Address::Web).map_err(|why| Error::new(format!("not a valid address: {why}")))
            }
            "s3" | "s3a" | "s3n" if authority.contains([':', '@']) => {
                Err(Error::new("an S3 address holds a bucket and a key, and no credentials or port")
                    .hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for another server"))
            }
            "s3" | "s3a" | "s3n" if is_plain_word(authority) => {
                Ok(Address::Stored(Volume::S3 { bucket: authority.into() }, path))
            }
            "s3" | "s3a" | "s3n" => Err(Error::new("not a valid bucket name").hint("write s3://BUCKET/KEY")),
            "hdfs" if without_login(rest) != rest => {
                Err(Error::new("an HDFS address holds no user or password").hint("set HADOOP_USER_NAME"))
            }
            "hdfs" => Ok(Address::Stored(Volume::Hdfs { authority: authority.into() }, path)),
            "file" if authority.is_empty() => Ok(Address::Local(rest)),
            _ => Err(Error::new(format!("addresses that start with {scheme}:// are not supported"))
                .hint("use a path, or an http://, https://, s3:// or hdfs:// address")),
        }
    }
}

/// Whether `text` can stand in a host name or a path as it is.
pub(crate) fn is_plain_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

pub(crate) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| is_plain_word(scheme))
}

/// Splits `ARCHIVE::GLOB` at its last `::`, which is never one within a login or an IPv6 host.
pub(crate) fn split_members(text: &str) -> Option<(&str, &str)> {
    let path_start = match text.split_once("://") {
        Some((_, rest)) => {
            let rest = without_login(rest);
            text.len() - rest.len() + rest.find(['/', '?'])?
        }
        None => 0,
    };
    let at = path_start + text[path_start..].rfind("::")?;
    let (archive, members) = (&text[..at], &text[at + 2..]);
    // In the midst of a query, it is part of a value, and what follows may be a signature.
    let is_in_query = path_start > 0 && archive.contains('?') && members.contains('&');
    (!is_in_query).then_some((archive, members))
}

/// Any input or output as typed, without its login, and with the values of its query masked unless known as harmless.
///
/// ```
/// let shown = headrig_stores::redact("https://ann:secret@example.org/a.zip?day=3&sig=8f2c::*.csv");
/// assert_eq!(shown, "https://example.org/a.zip?day=3&sig=***::*.csv");
/// ```
pub fn redact(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.into() };
    if let Some((archive, members)) = split_members(address) {
        return format!("{}::{members}", redact(archive));
    }
    let rest = without_login(rest);
    // In these, `?` belongs to a glob.
    if ["s3", "s3a", "s3n", "hdfs", "file"].iter().any(|name| scheme.to_ascii_lowercase().ends_with(name)) {
        return format!("{scheme}://{rest}");
    }
    let rest = rest.split_once('#').map_or(rest, |(before, _)| before);
    match rest.split_once('?') {
        Some((path, query)) => {
            format!("{scheme}://{path}?{}", query.split('&').map(mask).collect::<Vec<_>>().join("&"))
        }
        None => format!("{scheme}://{rest}"),
    }
}

fn mask(parameter: &str) -> String {
    match parameter.split_once('=') {
        // A value with these signs may hold further parameters, and a token in base64 may end in `=`.
        Some((name, value)) if HARMLESS_PARAMETERS.contains(&name) && !value.contains(['=', '%', '@']) => {
            parameter.into()
        }
        Some((name, value)) if !value.trim_matches('=').is_empty() => format!("{name}=***"),
        _ => "***".into(),
    }
}

/// What follows `://`, from the host on.
fn without_login(rest: &str) -> &str {
    let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    let host_start = authority.rfind('@').map_or(0, |at| at + 1);
    let host = &authority[host_start..];
    // A colon that no port follows starts a password with an unescaped `/`, `?` or `#`, as AWS keys often have.
    let is_cut_login = !host.starts_with('[') && host.split_once(':').is_some_and(|(_, p)| p.parse::<u16>().is_err());
    match rest.rfind('@') {
        Some(at) if is_cut_login => &rest[at + 1..],
        _ => &rest[host_start..],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_is_kept() {
        for (typed, shown) in [
            ("logs/a@b?.gz", "logs/a@b?.gz"),
            ("http://host:80/a@b/c", "http://host:80/a@b/c"),
            ("http://token@host/a", "http://host/a"),
            ("http://ann:p@ss@host/a", "http://host/a"),
            ("http://ann:p/s?s#@host/a", "http://host/a"),
            ("http://ann:p::s@[::1]:80/a.zip::b", "http://[::1]:80/a.zip::b"),
            ("web=https://host/a?v=1&X-Amz-Signature=f00#key", "web=https://host/a?v=1&X-Amz-Signature=***"),
            ("https://host/a?c2VjcmV0==", "https://host/a?***"),
            ("https://host/a?v=1;token=f00", "https://host/a?v=***"),
            ("https://host/a?role=iam::1&sig=f00", "https://host/a?role=***&sig=***"),
            ("s3n://AKIA:se/cr+et@bucket/day-?.gz", "s3n://bucket/day-?.gz"),
            ("ftp://ann:pass@host/a", "ftp://host/a"),
        ] {
            assert_eq!(redact(typed), shown);
        }
    }

    #[test]
    fn an_ipv6_host_is_no_archive() {
        assert_eq!(split_members("http://[::1]:80/a.log"), None);
        assert_eq!(split_members("a.tar::b.zip::*.csv"), Some(("a.tar::b.zip", "*.csv")));
    }
}
