//! S3 settings from `AWS_*` variables and the profiles in `~/.aws`. The variables win.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs, io};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use url::Url;

use super::setting;
use crate::Error;
use crate::address::is_plain_word;

/// Allows asking the machine's metadata service, or a container's, for credentials.
const ROLE_SETTING: &str = "HEADRIG_AWS_INSTANCE_ROLE";

/// Settings that object_store takes as they are.
const PASSED_ON: [&str; 11] = [
    "AWS_CHECKSUM_ALGORITHM",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_ENDPOINT_URL_STS",
    "AWS_REQUEST_PAYER",
    "AWS_ROLE_ARN",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// Ways to credentials that only Amazon's own tools follow.
const UNSUPPORTED: [&str; 4] = ["credential_process", "role_arn", "sso_session", "sso_start_url"];

type Profile = HashMap<String, String>;

pub(super) struct AwsSettings {
    /// Lacks the bucket and the region.
    pub(super) builder: AmazonS3Builder,
    /// The one to try first.
    pub(super) region: String,
    pub(super) signing: Signing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Signing {
    Signed,
    Unsigned,
}

impl Signing {
    pub(super) fn hint(self) -> String {
        match self {
            Signing::Signed => "check the credentials, and what they are allowed to do".into(),
            Signing::Unsigned => format!(
                "no credentials were found, so the request was not signed: \
                 set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or {ROLE_SETTING}=1"
            ),
        }
    }
}

impl AwsSettings {
    pub(super) fn from_env() -> Result<AwsSettings, Error> {
        let profile = load_profile()?;
        let first = |variables: &[&str], keys: &[&str]| {
            let from_env = variables.iter().find_map(|name| setting(name));
            from_env.or_else(|| keys.iter().find_map(|key| profile.get(*key).cloned()))
        };
        let mut builder = AmazonS3Builder::new();
        for name in PASSED_ON {
            if let (Some(value), Ok(key)) = (setting(name), name.to_ascii_lowercase().parse::<AmazonS3ConfigKey>()) {
                // Amazon's tools spell this `true` as `requester`.
                builder = builder.with_config(key, if value == "requester" { "true".into() } else { value });
            }
        }
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        if let Some(endpoint) = first(&variables, &["s3.endpoint_url", "endpoint_url"]) {
            builder = builder.with_endpoint(check_endpoint(&endpoint)?);
        }
        let region = first(&["AWS_REGION", "AWS_DEFAULT_REGION"], &["region"]).unwrap_or_else(|| "us-east-1".into());
        if !is_plain_word(&region) {
            return Err(Error::new(format!("{region:?} is not an AWS region")));
        }
        let (builder, signing) = add_credentials(builder, &profile)?;
        Ok(AwsSettings { builder, region, signing })
    }
}

fn check_endpoint(endpoint: &str) -> Result<String, Error> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    match Url::parse(endpoint) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && is_plain(&url) => {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(Error::new("the S3 endpoint is not a plain http:// or https:// address")
            .hint("write it as in AWS_ENDPOINT_URL=https://s3.example.org:9000")),
    }
}

fn add_credentials(builder: AmazonS3Builder, profile: &Profile) -> Result<(AmazonS3Builder, Signing), Error> {
    let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
    let from_env = names.map(|name| setting(&name.to_ascii_uppercase()));
    let wants_role = setting(ROLE_SETTING).is_some_and(|value| value == "1" || value == "true");
    let keys = match (from_env, UNSUPPORTED.into_iter().find(|key| profile.contains_key(*key))) {
        ([None, None, _], Some(key)) => {
            return Err(Error::new(format!("the AWS profile gets its credentials by {key}, which is not supported"))
                .hint(r#"export them first: eval "$(aws configure export-credentials --format env)""#));
        }
        ([None, None, _], None) => names.map(|name| profile.get(name).cloned()),
        (keys, _) => keys,
    };
    // object_store panics on what cannot stand in a header.
    if keys.iter().flatten().any(|key| key.contains(char::is_control)) {
        return Err(Error::new("the AWS credentials hold a line break or another control character"));
    }
    match keys {
        [Some(id), Some(secret), token] => {
            let builder = builder.with_access_key_id(id).with_secret_access_key(secret);
            Ok((token.into_iter().fold(builder, AmazonS3Builder::with_token), Signing::Signed))
        }
        [None, None, _] if wants_role => {
            let endpoint = setting("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|url| check_endpoint(&url)).transpose()?;
            Ok((endpoint.into_iter().fold(builder, AmazonS3Builder::with_metadata_endpoint), Signing::Signed))
        }
        // Left to itself, object_store would call the metadata service.
        [None, None, _] => Ok((builder.with_skip_signature(true), Signing::Unsigned)),
        _ => Err(Error::new("only half of the AWS credentials are set")
            .hint("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")),
    }
}

fn load_profile() -> Result<Profile, Error> {
    let chosen = setting("AWS_PROFILE").or_else(|| setting("AWS_DEFAULT_PROFILE"));
    let name = chosen.as_deref().unwrap_or("default");
    let mut profile: Option<Profile> = None;
    for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = setting(variable).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".aws").join(file)));
        let Some(path) = path else { continue };
        let text = match fs::read_to_string(&path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => continue,
            text => text.map_err(|error| Error::from(error).at(path.display()))?,
        };
        if let Some(section) = section(&text, name) {
            profile.get_or_insert_default().extend(section);
        }
    }
    match profile {
        None if name != "default" => Err(Error::new(format!("there is no AWS profile named {name}"))
            .hint("check AWS_PROFILE against ~/.aws/config and ~/.aws/credentials")),
        profile => Ok(profile.unwrap_or_default()),
    }
}

/// The keys under `[NAME]` or `[profile NAME]`. Those indented under `s3 =` are given as `s3.key`.
fn section(text: &str, name: &str) -> Option<Profile> {
    let (mut found, mut is_inside, mut parent) = (None::<Profile>, false, String::new());
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if let Some((title, _)) = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == name;
            found = found.or_else(|| is_inside.then(Profile::new));
            parent.clear();
        } else if let (true, Some(profile), Some((key, value))) = (is_inside, &mut found, line.split_once('=')) {
            if !key.starts_with(char::is_whitespace) {
                parent.clear();
            }
            let key = key.trim().to_ascii_lowercase();
            match value.trim() {
                "" => parent = format!("{key}."),
                value => drop(profile.insert(format!("{parent}{key}"), value.into())),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_read_apart_from_its_neighbours() {
        let text =
            "[default]\nregion=a\n[profile work] # note\r\n; region = b\ns3 =\n  region = c\nRegion = d=\n[x]\ny=z";
        let expected = [("s3.region", "c"), ("region", "d=")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(section(text, "work"), Some(expected.into()));
        assert_eq!(section(text, "play"), None);
    }
}
