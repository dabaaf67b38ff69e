//! Folders, zips and links.

use std::{fs, io::Write, os::unix::fs::symlink};

use tempfile::NamedTempFile;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{BASE, batch, error_at, expect_error, options, read, write};
use crate::Package;

/// A zip of the least package, with `prefix` before every name.
fn zipped(prefix: &str, files: &[(&str, &str)], links: &[(&str, &str)]) -> NamedTempFile {
    let mut zip = ZipWriter::new(NamedTempFile::new().unwrap());
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (path, content) in BASE.iter().chain(files) {
        zip.start_file(format!("{prefix}{path}"), options).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    for (path, target) in links {
        zip.add_symlink(format!("{prefix}{path}"), target, options)
            .unwrap();
    }
    zip.finish().unwrap()
}

fn names(package: &Package) -> Vec<&str> {
    package.case_names().collect()
}

#[test]
fn a_zip_gives_the_same_batch_with_or_without_a_top_folder() {
    for prefix in ["", "./", "echo/", "contest\\echo\\"] {
        let zip = zipped(prefix, &[("data/secret/._1.in", "")], &[]);
        let package = Package::read(zip.path(), &options()).unwrap();
        assert_eq!(batch(&package), batch(&read(&[])), "{prefix}");
    }
}

#[test]
fn links_to_directories_are_followed_in_folders_and_zips() {
    let (link, target) = ("data/sample", "../data/secret");
    let (zip, folder) = (zipped("echo/", &[], &[(link, target)]), write(&[]));
    symlink(target, folder.path().join(link)).unwrap();
    for path in [zip.path(), folder.path()] {
        assert_eq!(
            names(&Package::read(path, &options()).unwrap()),
            ["sample/1", "secret/1"]
        );
    }
}

#[test]
fn a_link_that_is_needed_must_lead_to_something_inside() {
    let link = "submissions/accepted/b.py";
    for (target, in_zip, in_folder) in [
        ("/", "leaves the zip", "outside the package"),
        ("../../..", "leaves the zip", "outside the package"),
        ("gone.py", "is not in the zip", "does not exist"),
        ("b.py", "never ends", "symbolic links"),
        (".", "in a circle", "in a circle"),
    ] {
        let (zip, folder) = (zipped("", &[], &[(link, target)]), write(&[]));
        symlink(target, folder.path().join(link)).unwrap();
        for (path, cause) in [(zip.path(), in_zip), (folder.path(), in_folder)] {
            let error = error_at(path);
            assert!(error.starts_with(link) && error.contains(cause), "{error}");
        }
    }
}

#[test]
fn a_link_that_is_not_needed_may_lead_anywhere() {
    let folder = write(&[]);
    for link in ["problem.pdf", "data/gen.sh", "data/secret/gen.py"] {
        symlink("/nowhere", folder.path().join(link)).unwrap();
    }
    assert_eq!(
        names(&Package::read(folder.path(), &options()).unwrap()),
        ["secret/1"]
    );
}

#[test]
fn a_damaged_or_ambiguous_zip_is_refused() {
    let zip = zipped(
        "",
        &[("data/secret/2.in", "intact"), ("data/secret/2.ans", "")],
        &[],
    );
    let mut bytes = fs::read(zip.path()).unwrap();
    let start = bytes.windows(6).position(|it| it == b"intact").unwrap();
    bytes[start] = b'I';
    fs::write(zip.path(), &bytes).unwrap();
    assert_eq!(
        error_at(zip.path()),
        "data/secret/2.in: its entry in the zip is damaged"
    );
    fs::write(zip.path(), &bytes[..start]).unwrap();
    assert!(error_at(zip.path()).contains("neither a directory nor a zip"));
    assert!(error_at(zipped("../", &[], &[]).path()).contains("has `..`"));
    let two = zipped("a", &[("b/problem.yaml", ""), ("c/problem.yaml", "")], &[]);
    assert!(error_at(two.path()).contains("several packages (ab, ac)"));
}

#[test]
fn a_contest_is_not_a_package() {
    let contest = write(&[("a/problem.yaml", ""), ("b/problem.yaml", "")]);
    fs::remove_file(contest.path().join("problem.yaml")).unwrap();
    assert!(error_at(contest.path()).ends_with("judge one of the packages inside: a, b"));
}

#[test]
fn a_case_needs_both_of_its_files() {
    expect_error(
        &[("data/secret/2.in", "")],
        "data/secret/2.ans: it is missing",
    );
    expect_error(
        &[("data/secret/2.ans", "")],
        "data/secret/2.in: it is missing",
    );
    expect_error(&[("data/secret/2.IN", "")], "data/secret/2.IN: ");
    let package = read(&[
        ("problem.yaml", "validation: custom interactive"),
        ("output_validators/v.py", ""),
        ("data/sample/1.in", ""),
        ("data/secret/shown.interaction", ""),
        ("data/secret/shown.ans", ""),
        ("data/invalid_input/1.in", ""),
    ]);
    assert_eq!(names(&package), ["sample/1", "secret/1"]);
}

#[test]
fn a_byte_order_mark_in_test_data_is_sent_with_a_warning() {
    let package = read(&[("data/secret/1.in", "\u{feff}1\n")]);
    assert!(package.warnings[0].starts_with("data/secret/1.in: it begins with a byte-order mark"));
    assert_eq!(
        batch(&package).cases[0]
            .stdin_data
            .as_ref()
            .unwrap()
            .size_bytes,
        5
    );
}
