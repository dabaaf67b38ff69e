"""The installed package's calls on a session's files."""

import errno
import os
import pickle
from datetime import UTC, datetime
from functools import partial
from pathlib import PurePosixPath

import glovebox
import pytest
from both_forms import FORMS, live_session, shell


@pytest.fixture(scope="module", params=FORMS)
def session(request):
    with live_session(request.param) as session:
        yield session


def reasons(failures):
    return {it.path: it.reason for it in failures}


def test_files_are_written_read_moved_and_deleted(session):
    large = os.urandom(3 << 19)
    for path, content in {"/tmp/a/large": large, "~/empty": b"", "/var/tmp/é\n*": b"\r\n"}.items():
        session.write_file(path, content)
        assert session.read_file(path) == content
    session.move_file("/tmp/a/large", "/work/b/large")
    assert session.stat("b/large").size_bytes == len(large)
    session.move_file("~/empty", "b/large", overwrite=True)
    assert session.read_files("b/*") == {"b/large": b""}
    session.delete_file("b", recursive=True)
    assert session.try_stat_files(["b"])["b"].reason == "not_found"


def test_entries_are_described_and_listed(session):
    session.write_file("tree/bin/go", "#!/bin/sh\necho ran", executable=True)
    session.make_directory("tree/x/y")
    session.write_files({"tree/old": "", "tree/late": ""})
    prepare = "cd tree; ln -s bin/go link; touch -d @86400 old; touch -d @99999999999999 late"
    assert session.run(**shell(f"{prepare}; ./link")).stdout == "ran\n"
    listed = {it.path: it for it in session.list_files("tree", depth=2)}
    assert [(path.removeprefix("tree/"), it.kind) for path, it in listed.items()] == [
        ("bin", "directory"),
        ("bin/go", "file"),
        ("late", "file"),
        ("link", "link"),
        ("old", "file"),
        ("x", "directory"),
        ("x/y", "directory"),
    ]
    assert listed["tree/old"].modify_time == datetime(1970, 1, 2, tzinfo=UTC)
    assert listed["tree/late"].modify_time.year == 9999
    assert session.stat("tree/link").link_target == "bin/go"
    assert session.stat("tree/link", follow_links=True).mode & 0o100
    assert not listed["tree/old"].mode & 0o111
    assert "tree" in [it.path for it in session.list_files()]


def test_one_file_raises_the_matching_builtin_error(session):
    session.write_files({"full/a": "text", "full/b": "", "locked": ""})
    session.run(**shell("chmod 0 locked; ln -s /etc/passwd out"))
    write, move = partial(session.write_file, content=""), partial(session.move_file, "full/a")
    read_little = partial(session.read_file, max_bytes=3)
    for attempt, builtin, number, reason, path in [
        (session.read_file, FileNotFoundError, errno.ENOENT, "not_found", "/tmp/none"),
        (session.stat, FileNotFoundError, errno.ENOENT, "not_found", "none"),
        (session.list_files, NotADirectoryError, errno.ENOTDIR, "not_directory", "full/a"),
        (session.make_directory, NotADirectoryError, errno.ENOTDIR, "not_directory", "full/a/b"),
        (session.read_file, IsADirectoryError, errno.EISDIR, "is_directory", "full"),
        (session.read_file, PermissionError, errno.EACCES, "permission_denied", "locked"),
        (session.read_file, PermissionError, errno.EACCES, "outside", "out"),
        (write, PermissionError, errno.EACCES, "outside", "/usr/a"),
        (move, FileExistsError, errno.EEXIST, "already_exists", "full/b"),
        (session.delete_file, OSError, errno.ENOTEMPTY, "not_empty", "full"),
        (read_little, OSError, errno.EFBIG, "too_large", "full/a"),
        (session.read_file, OSError, errno.EINVAL, "invalid_path", "a\0b"),
        (session.stat, OSError, errno.EINVAL, "invalid_path", "a" * 1500),
        (session.read_file, OSError, errno.EINVAL, "invalid_path", ""),
    ]:
        with pytest.raises(builtin) as caught:
            attempt(path)
        for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
            assert isinstance(error, glovebox.FileError) and isinstance(error, builtin)
            assert isinstance(error, glovebox.GloveboxError) and repr(path) in str(error)
            assert (error.errno, error.filename, error.failure.reason) == (number, path, reason)


def test_many_files_report_each_failure(session):
    # More of each than one call takes.
    good, bad = ([f"{folder}/{n}" for n in range(250)] for folder in ("/tmp/many", "/usr/many"))
    outside = dict.fromkeys(bad, "outside")
    assert reasons(session.try_write_files({path: path for path in bad + good})) == outside
    read = session.try_read_files(good + bad + good)
    assert list(read) == good + bad
    assert [read.pop(path).decode() for path in good] == good and reasons(read.values()) == outside
    described = session.try_stat_files(iter(bad + good))
    assert [described.pop(path).size_bytes for path in good] == [len(path) for path in good]
    assert reasons(described.values()) == outside
    assert reasons(session.try_make_directories([*bad, "/tmp/many"])) == outside
    assert reasons(session.try_move_files({path: path + "~" for path in good + bad})) == outside
    assert reasons(session.try_delete_files([path + "~" for path in good] + bad)) == outside
    assert session.list_files("/tmp/many") == []
    assert session.try_read_files([]) == {} and session.try_write_files({}) == []


def test_a_listing_goes_on_past_a_directory_that_is_locked(session):
    session.run(**shell("mkdir -p some/locked some/open/in; chmod 0 some/locked"))
    *entries, failure = session.try_list_files("some", depth=2)
    assert [it.path for it in entries] == ["some/locked", "some/open", "some/open/in"]
    assert reasons([failure]) == {"some/locked": "permission_denied"}


def test_mistakes_are_named_before_anything_is_sent(session):
    with pytest.raises(TypeError, match="paths takes a list"):
        session.try_delete_files("tree")
    with pytest.raises(TypeError, match="text or bytes, not int"):
        session.write_files({"first": "", "second": 5})
    with pytest.raises(FileNotFoundError):
        session.stat("first")
    for attempt in (
        session.stat,
        session.list_files,
        partial(session.write_file, content=""),
        partial(session.move_file, "a"),
        lambda path: session.run("1", cwd=path),
    ):
        with pytest.raises(TypeError, match="is a str, not PurePosixPath"):
            attempt(PurePosixPath("a"))
    with pytest.raises(ValueError, match="depth"):
        session.list_files(depth=0)
