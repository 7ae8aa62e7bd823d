//! What the command cannot show on its own: files that change between calls, and outputs that are never committed.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::SystemTime;
use std::{io, thread};

use headrig_stores::{Error, Object, Settings, Stores};
use tempfile::TempDir;

struct Bench {
    folder: TempDir,
    stores: Stores,
}

impl Bench {
    fn with(files: &[&str]) -> Bench {
        let stores = Stores::new(Settings { temp_dir: std::env::temp_dir(), unpack: Ok });
        let bench = Bench { folder: TempDir::new().unwrap(), stores };
        for file in files {
            let path = bench.folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, file).unwrap();
        }
        bench
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    fn one(&self, name: &str) -> Object {
        self.stores.list(&self.path(name)).unwrap().remove(0)
    }

    fn names(&self, input: &str) -> Vec<String> {
        let objects = self.stores.list(&self.path(input)).unwrap();
        objects.iter().map(|object| object.name().replace(&self.path(""), "")).collect()
    }

    fn read(&self, object: &Object, offset: u64) -> io::Result<String> {
        io::read_to_string(self.stores.open(object, offset)?)
    }

    /// Hidden names too.
    fn entries(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn write(&self, path: &str, text: &str) {
        let mut output = self.stores.create(path).unwrap();
        output.write_all(text.as_bytes()).unwrap();
        output.commit().unwrap();
    }
}

#[test]
fn a_path_that_exists_wins_over_glob_and_archive_syntax() {
    let bench = Bench::with(&["a[1].log", "a1.log", "b::c", "d/e.log", "d/_SUCCESS", "d/.tmp/f.log"]);
    assert_eq!(bench.names("a[1].log"), ["a[1].log"]);
    assert_eq!(bench.names("a[12].log"), ["a1.log"]);
    assert_eq!(bench.names("b::c"), ["b::c"]);
    assert_eq!(bench.names("d"), ["d/e.log"]);
    assert_eq!(bench.names("**/*.log"), ["a1.log", "a[1].log", "d/e.log"]);
}

#[test]
fn a_broken_link_counts_only_where_it_is_wanted() {
    let bench = Bench::with(&["a.log"]);
    symlink("gone", bench.path("b.csv")).unwrap();
    symlink(".", bench.path("loop")).unwrap();
    assert_eq!(bench.names("**/*.log"), ["a.log"]);
    assert!(bench.stores.list(&bench.path("")).unwrap_err().to_string().contains("b.csv"));
}

#[test]
fn a_log_that_grows_is_read_to_its_listed_size() {
    let bench = Bench::with(&["a.log"]);
    let object = bench.one("a.log");
    File::options().append(true).open(bench.path("a.log")).unwrap().write_all(b"more").unwrap();
    assert_eq!([0, 2, 9].map(|offset| bench.read(&object, offset).unwrap()), ["a.log", "log", ""]);
}

#[test]
fn a_file_that_changes_is_an_error() {
    let changes: [fn(&str); 4] = [
        |path| fs::write(path, "a").unwrap(),
        |path| fs::remove_file(path).unwrap(),
        |path| File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap(),
        |path| fs::rename(path.replace("a.log", "longer.log"), path).unwrap(),
    ];
    for change in changes {
        let bench = Bench::with(&["a.log", "longer.log"]);
        let object = bench.one("a.log");
        change(&bench.path("a.log"));
        assert!(bench.read(&object, 0).unwrap_err().to_string().contains("a.log"));
    }
}

#[test]
fn a_file_that_shrinks_under_a_reader_is_our_error() {
    let bench = Bench::with(&["a.log"]);
    let reader = bench.stores.open(&bench.one("a.log"), 0).unwrap();
    fs::write(bench.path("a.log"), "a").unwrap();
    assert!(Error::within(&io::read_to_string(reader).unwrap_err()).is_some());
}

#[test]
fn pipes_are_read_lazily_and_again_from_many_threads() {
    let bench = Bench::with(&[]);
    let pattern = |seed: u8| (0..=250).map(move |byte: u8| byte ^ seed).collect::<Vec<_>>().repeat(4000);
    let pipes = [1, 2].map(|seed| {
        let (reader, mut writer) = io::pipe().unwrap();
        let piece = pattern(seed);
        thread::spawn(move || while writer.write_all(&piece).is_ok() {});
        (bench.stores.list(&format!("/dev/fd/{}", reader.as_raw_fd())).unwrap().remove(0), seed, reader)
    });
    thread::scope(|scope| {
        for (object, seed, _) in pipes.iter().chain(&pipes) {
            scope.spawn(|| {
                let (expected, mut read) = (pattern(*seed).repeat(9), Vec::new());
                bench.stores.open(object, 0).unwrap().take(expected.len() as u64).read_to_end(&mut read).unwrap();
                assert!(read == expected);
            });
        }
    });
}

#[test]
fn entries_are_found_from_their_list() {
    let bench = Bench::with(&["lists/all", "days/1.log"]);
    for entry in ["../days/1.log", &bench.path("days/1.log")] {
        let object = bench.stores.resolve(&bench.one("lists/all"), entry).unwrap();
        assert_eq!(bench.read(&object, 0).unwrap(), "days/1.log");
    }
    let list = bench.stores.list("http://ann:secret@127.0.0.1:1/a/index?key=secret").unwrap().remove(0);
    let resolve = |entry: &str| bench.stores.resolve(&list, entry).map(|object| format!("{object:?}"));
    assert_eq!(resolve("day-10:00.log").unwrap(), r#"Object("http://127.0.0.1:1/a/day-10:00.log")"#);
    assert_eq!(resolve("/etc/hosts").unwrap(), r#"Object("http://127.0.0.1:1/etc/hosts")"#);
    assert!(resolve(&format!("file://{}", bench.path("days/1.log"))).is_err());
}

#[test]
fn an_output_appears_at_commit_and_not_before() {
    let bench = Bench::with(&["out"]);
    let mut output = bench.stores.create(&bench.path("out")).unwrap();
    output.write_all(&[0; 1 << 20]).unwrap();
    drop(output);
    assert_eq!((bench.entries(""), fs::read_to_string(bench.path("out")).unwrap()), (vec!["out".into()], "out".into()));

    fs::set_permissions(bench.path("out"), Permissions::from_mode(0o640)).unwrap();
    symlink("out", bench.path("link")).unwrap();
    bench.write(&bench.path("link"), "new");
    assert_eq!(fs::read_to_string(bench.path("out")).unwrap(), "new");
    assert_eq!(fs::metadata(bench.path("out")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(bench.entries(""), ["link", "out"]);
}

#[test]
fn a_new_output_has_the_permissions_of_any_new_file() {
    let bench = Bench::with(&["plain"]);
    bench.write(&bench.path("out"), "");
    let [plain, out] = ["plain", "out"].map(|name| fs::metadata(bench.path(name)).unwrap().permissions());
    assert_eq!(out, plain);
}

#[test]
fn an_open_descriptor_is_added_to() {
    let bench = Bench::with(&["out"]);
    let open = File::options().append(true).open(bench.path("out")).unwrap();
    bench.write(&format!("/dev/fd/{}", open.as_raw_fd()), " and more");
    assert_eq!(fs::read_to_string(bench.path("out")).unwrap(), "out and more");
}

#[test]
fn parts_appear_with_their_folder() {
    let bench = Bench::with(&[]);
    fs::create_dir(bench.path("empty")).unwrap();
    for name in ["new/", "empty/"] {
        let start = || {
            let folder = bench.stores.create_folder(&bench.path(name)).unwrap();
            folder.part("kept").unwrap().commit().unwrap();
            drop(folder.part("dropped").unwrap());
            folder
        };
        drop(start());
        let folder = start();
        assert!(bench.stores.list(&bench.path(name)).is_err());
        folder.commit().unwrap();
        assert_eq!(bench.entries(name), ["_SUCCESS", "kept"]);
        assert!(bench.stores.create_folder(&bench.path(name)).is_err());
    }
    assert_eq!(bench.entries(""), ["empty", "new"]);
}

#[test]
fn an_input_is_known_under_other_names() {
    let bench = Bench::with(&["d/a.log", "other"]);
    symlink("d/a.log", bench.path("soft")).unwrap();
    fs::hard_link(bench.path("d/a.log"), bench.path("hard")).unwrap();
    let replaces = |name| bench.stores.would_replace(&bench.path(name), [&bench.one("d/a.log")]);
    assert_eq!(["d/../d/a.log", "soft", "hard", "other", "new"].map(replaces), [true, true, true, false, false]);
}

#[tokio::test]
async fn remote_files_are_read_and_stores_dropped_within_a_runtime() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/a.log", server.local_addr().unwrap());
    thread::spawn(move || {
        let (mut connection, _) = server.accept().unwrap();
        assert!(connection.read(&mut [0; 1024]).unwrap() > 0);
        connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi").unwrap();
    });
    let bench = Bench::with(&[]);
    let object = bench.stores.list(&address).unwrap().remove(0);
    // The server answers once: the second reader gets what the first one fetched.
    assert_eq!([0, 0].map(|offset| bench.read(&object, offset).unwrap()), ["hi", "hi"]);
}
