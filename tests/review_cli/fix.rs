//! `--fix`.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::project::{FIXABLE, FIXED, Project, flawed};

type Save = fn(&str) -> Vec<u8>;

const WAYS_TO_SAVE: [(&str, Save); 6] = [
    ("plain.py", |text| text.into()),
    ("crlf.py", |text| text.replace('\n', "\r\n").into()),
    ("mixed.py", |text| {
        text.replacen('\n', "\r\n", 2).trim_end().into()
    }),
    ("bom.py", |text| format!("\u{feff}{text}").into()),
    ("latin1.py", |text| {
        text.chars().map(|it| u8::try_from(it).unwrap()).collect()
    }),
    ("utf16.py", |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }),
];

#[test]
fn only_the_span_changes_however_the_file_was_saved() {
    let project = Project::new();
    for (name, save) in WAYS_TO_SAVE {
        project.write(name, save(FIXABLE));
    }
    let plain = project.dir().join("plain.py");
    fs::set_permissions(&plain, fs::Permissions::from_mode(0o750)).unwrap();
    assert_eq!(project.review(&[]).flagged().len(), WAYS_TO_SAVE.len());

    let review = project.review(&["--fix"]);
    assert_eq!((review.code, review.flagged()), (0, vec![]));
    for (name, save) in WAYS_TO_SAVE {
        assert_eq!(
            fs::read(project.dir().join(name)).unwrap(),
            save(FIXED),
            "{name}"
        );
    }
    assert_eq!(
        fs::metadata(plain).unwrap().permissions().mode() & 0o777,
        0o750
    );
    assert_eq!(
        fs::read_dir(project.dir()).unwrap().count(),
        WAYS_TO_SAVE.len()
    );
}

#[test]
fn what_cannot_be_fixed_is_left_alone_and_still_fails() {
    let project = Project::new();
    project.write("no_fix.py", flawed("ping"));
    project.write("read_only.py", FIXABLE);
    let read_only = project.dir().join("read_only.py");
    fs::set_permissions(&read_only, fs::Permissions::from_mode(0o444)).unwrap();
    let review = project.review(&["--fix"]);
    assert_eq!(
        (review.code, review.flagged()),
        (1, vec!["no_fix.py", "read_only.py"])
    );
    assert_eq!(fs::read_to_string(read_only).unwrap(), FIXABLE);
}
