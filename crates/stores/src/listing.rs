//! From what a user typed, or a list holds, to objects.

use std::path::Path;

use url::Url;

use crate::address::{self, Address, Volume};
use crate::object::Place;
use crate::remote::RemoteFile;
use crate::{Error, Object, Stores, archive, local, pattern, redact};

impl Stores {
    /// The files that `input` names: a file, folder, glob, `-`, remote address, or `ARCHIVE::GLOB`.
    ///
    /// They are sorted by name, and the members of an archive keep its order. No match is an error. An archive that is
    /// named alone stands for its members, if they are of one kind.
    pub fn list(&self, input: &str) -> Result<Vec<Object>, Error> {
        let files = self.list_files(input).map_err(|error| error.at(redact(input)))?;
        let is_single = files.len() == 1;
        let mut objects = Vec::with_capacity(files.len());
        for file in files {
            if archive::is_named_as_one(&file) || (is_single && archive::starts_as_one(&file)) {
                objects.extend(self.all_members(file)?);
            } else {
                objects.push(file);
            }
        }
        Ok(objects)
    }

    /// The one file that `entry` names in the list file `list`: relative to the list, or absolute.
    ///
    /// A web address costs no request unless it is an archive; S3 and HDFS cost one. A remote list cannot name a local
    /// file.
    pub fn resolve(&self, list: &Object, entry: &str) -> Result<Object, Error> {
        let place = || format!("{} (listed in {})", redact(entry), list.name());
        let files = match address::split_members(entry) {
            Some((archive, glob)) => self.locate(list, archive).and_then(|archive| self.members(&[archive], glob)),
            None => self
                .locate(list, entry)
                .and_then(|file| if archive::is_named_as_one(&file) { self.all_members(file) } else { Ok(vec![file]) }),
        };
        let [file] = <[Object; 1]>::try_from(files.map_err(|error| error.at(place()))?).map_err(|files| {
            Error::new(format!("names {} files, where one is needed", files.len()))
                .hint("list each as ARCHIVE::MEMBER")
                .at(place())
        })?;
        Ok(file)
    }

    /// Like `list`, but archives that are named alone stay closed.
    fn list_files(&self, input: &str) -> Result<Vec<Object>, Error> {
        if let Some((archives, glob)) = address::split_members(input).filter(|_| !local::exists(input)) {
            return self.members(&self.list_files(archives)?, glob);
        }
        let files = self.list_as_stored(input)?;
        if files.is_empty() {
            return Err(if pattern::is_glob(input) {
                Error::new("no file matches this pattern")
            } else {
                Error::new("no file is there").hint("in a folder, names that start with . or _ are passed over")
            });
        }
        Ok(files)
    }

    /// Like [`list`](Self::list), but archives stay closed, and a folder or glob without files gives an empty list.
    pub fn list_as_stored(&self, input: &str) -> Result<Vec<Object>, Error> {
        let list = || match if local::exists(input) { Address::Local(input) } else { Address::parse(input)? } {
            Address::Local(path) => local::list(path),
            Address::Web(url) => Ok(vec![web_object(url)]),
            Address::Stored(volume, path) => self.network()?.list(&volume, root_of(input, path), path),
        };
        let mut files = list().map_err(|error| error.at(redact(input)))?;
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    fn locate(&self, list: &Object, entry: &str) -> Result<Object, Error> {
        if entry.is_empty() {
            return Err(Error::new("the name is empty"));
        }
        match Address::parse(entry)? {
            Address::Web(url) => Ok(web_object(url)),
            Address::Stored(volume, path) => self.stored_object(&volume, root_of(entry, path), path),
            Address::Local(path) if path == entry => self.locate_beside(list, path),
            Address::Local(_) if list.outermost().remote().is_some() => {
                Err(Error::new("a remote list cannot name a local file"))
            }
            Address::Local(path) => local::stat(path.into(), Path::new(path)),
        }
    }

    fn locate_beside(&self, list: &Object, entry: &str) -> Result<Object, Error> {
        match &list.place {
            Place::File(file) => {
                let name = Path::new(list.name()).with_file_name(entry).to_string_lossy().into_owned();
                local::stat(name, &file.path.with_file_name(entry))
            }
            Place::Pipe(_) => local::stat(entry.into(), Path::new(entry)),
            Place::Remote(RemoteFile::Web(base)) => {
                // Without `./`, the start of `events-10:00.log` would be read as a scheme.
                let reference = if entry.starts_with(['/', '?']) { entry.into() } else { format!("./{entry}") };
                let url = Url::parse(base).and_then(|base| base.join(&reference));
                url.map(web_object).map_err(|why| Error::new(format!("not a valid address: {why}")))
            }
            Place::Remote(RemoteFile::Stored(volume, file)) => {
                self.stored_object(volume, root_of(list.name(), &file.path), &sibling(&file.path, entry))
            }
            Place::Member(member) => self.member_named(&member.archive, &sibling(&member.path, entry)),
        }
    }

    fn stored_object(&self, volume: &Volume, root: &str, path: &str) -> Result<Object, Error> {
        self.network()?.stat(volume, root, path)?.ok_or_else(|| Error::new("no such file"))
    }
}

fn web_object(url: Url) -> Object {
    Object { name: redact(url.as_str()), place: Place::Remote(RemoteFile::Web(url.into())) }
}

/// The scheme and the volume as the user spelt them, without a closing slash.
fn root_of<'a>(address: &'a str, path: &str) -> &'a str {
    let root = address.strip_suffix(path).unwrap_or(address);
    root.strip_suffix('/').unwrap_or(root)
}

/// The path that `entry` names from the folder of `file`, in a tree that has no links.
fn sibling(file: &str, entry: &str) -> String {
    let mut names: Vec<&str> = if entry.starts_with('/') { Vec::new() } else { file.split('/').collect() };
    names.pop();
    for name in entry.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}
