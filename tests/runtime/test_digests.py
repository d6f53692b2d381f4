"""Digests of the user's files follow content alone, and read a large file only once."""

import os
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvflow.runtime import digests
from rvflow.runtime.digests import digest_of, has_digest

CONTENT = bytes(range(250))


@pytest.fixture(autouse=True)
def reads(tmp_path, monkeypatch):
    """The pieces that were read. Files of 100 bytes count as large."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"SMALL_BYTES": 100, "PIECE_BYTES": 64, "CLOCK_TICK_SECONDS": 0}.items():
        monkeypatch.setattr(digests, name, value)
    starts, read_piece = [], digests._read_piece
    monkeypatch.setattr(
        digests, "_read_piece", lambda path, start: starts.append(start) or read_piece(path, start)
    )
    return starts


def edit_in_place(path, place):
    """Change one byte, and keep the size, the inode and the modification time."""
    written = path.stat().st_mtime_ns
    time.sleep(0.01)  # a tick of the file system's clock
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(written, written))


def test_any_changed_byte_is_noticed_under_the_same_size_and_date(tmp_path):
    path = tmp_path / "calls"
    path.write_bytes(CONTENT)

    @given(st.integers(0, len(CONTENT) - 1))
    def check(place):
        before = digest_of(path)
        edit_in_place(path, place)
        assert not has_digest(path, before)
        edit_in_place(path, place)
        assert has_digest(path, before)

    check()


def test_a_file_is_read_once_and_a_copy_has_the_same_digest(tmp_path, reads):
    path = tmp_path / "calls"
    path.write_bytes(CONTENT)
    digest = digest_of(path)
    assert has_digest(path, digest)
    assert sorted(reads) == [0, 64, 128, 192]
    path.chmod(0o400)
    shutil.copyfile(path, copy := tmp_path / "copy")
    assert digest_of(path) == digest_of(copy) == digest
    reads.clear()
    copy.write_bytes(CONTENT[1:])
    assert not has_digest(copy, digest)
    assert reads == []


def test_a_file_that_changed_a_moment_ago_is_not_remembered(tmp_path, monkeypatch, reads):
    monkeypatch.setattr(digests, "CLOCK_TICK_SECONDS", 60)
    (path := tmp_path / "calls").write_bytes(CONTENT)
    assert digest_of(path) == digest_of(path)
    assert len(reads) == 8


def test_a_folders_digest_covers_its_files_but_not_the_results_in_it(tmp_path):
    folder = tmp_path / "weights"
    (output := folder / "results").mkdir(parents=True)
    (folder / "genes").mkdir()
    (folder / "genes/loop").symlink_to(folder)
    (path := folder / "genes/a").write_bytes(CONTENT)
    before = digest_of(folder, output)
    (output / "genes.tsv").write_text("new")
    assert digest_of(folder, output) == before
    edit_in_place(path, 100)
    assert digest_of(folder, output) != before
    edit_in_place(path, 100)
    path.rename(folder / "genes/b")
    assert digest_of(folder, output) != before
