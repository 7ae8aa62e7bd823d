//! What a name, or the first bytes of a file, say about its kind.

use crate::Object;

/// One tar header, which is longer than any other format's mark.
pub(super) const HEAD_SIZE: usize = 512;
/// Members that show a zip file to be a spreadsheet or another office document.
pub(super) const DOCUMENT_MARKS: [&str; 2] = ["[Content_Types].xml", "META-INF/manifest.xml"];

const CODECS: [&str; 6] = ["gz", "bz2", "xz", "zst", "zstd", "gzip"];
const ARCHIVES: [&str; 8] = ["7z", "zip", "tar", "tgz", "tbz", "tbz2", "txz", "tzst"];

pub(super) enum Format {
    SevenZip,
    Tar,
    Zip,
}

impl Format {
    pub(super) fn of(head: &[u8]) -> Option<Format> {
        match head {
            [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => Some(Format::SevenZip),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Format::Zip),
            _ => is_tar_header(head).then_some(Format::Tar),
        }
    }
}

/// Old tar files have no mark, but all have a checksum, and padding that text lacks.
fn is_tar_header(head: &[u8]) -> bool {
    if head.len() != HEAD_SIZE || !head.contains(&0) {
        return false;
    }
    let stored = tar::Header::from_byte_slice(head);
    let mut summed = stored.clone();
    summed.set_cksum();
    stored.cksum().is_ok_and(|sum| summed.cksum().is_ok_and(|expected| sum == expected))
}

pub(crate) fn is_named_as_one(object: &Object) -> bool {
    let name = object.name();
    let is_web = object.remote().is_some() && object.size().is_none();
    let path = name.split_once('?').filter(|_| is_web).map_or(name, |(path, _)| path);
    [path, name].into_iter().any(|name| ARCHIVES.contains(&kind(name).as_str()))
}

/// The extension, past those of compression and rotation: `log` for `access.log.2.gz`.
pub(super) fn kind(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let Some((_, extensions)) = name.split_once('.') else { return String::new() };
    let is_rotation = |extension: &str| !extension.contains(|c: char| c.is_ascii_alphabetic());
    let found = extensions.rsplit('.').find(|extension| !CODECS.contains(extension) && !is_rotation(extension));
    // logrotate's `dateext` gives `access.log-20240101`.
    found.and_then(|extension| extension.split('-').next()).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::kind;

    #[test]
    fn compression_and_rotation_are_no_kinds() {
        for path in ["a.log", "v1.2/A.LOG.1", "a.log.2024-01-01.gz", "a.log-20240101.zst"] {
            assert_eq!(kind(path), "log", "{path}");
        }
        assert_eq!(["pagecounts-2013.gz", "x.y/README", "a.tar.gz", "a.7z"].map(kind), ["", "", "tar", "7z"]);
    }
}
