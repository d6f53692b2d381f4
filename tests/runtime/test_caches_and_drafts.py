"""The cache of compiled code, checksums and drafts."""

import os
from pathlib import Path

import numpy as np
import pytest

from rvflow.runtime import checksums
from rvflow.runtime.compiled import compiled
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic, remove_drafts


def doubled(value):
    return 2 * value


def test_compiled_code_is_cached_per_signature_and_damage_costs_only_time(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("rvflow.runtime.compiled.version_of", lambda _: "first")

    def cache_hits():
        function = compiled()(doubled)
        assert [function(2), function(0.25)] == [4, 0.5]
        return function.stats.cache_hits.total()

    assert [cache_hits(), cache_hits()] == [0, 2]
    entry, _ = tmp_path.glob("rvflow/*")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert [cache_hits(), cache_hits()] == [1, 2]
    monkeypatch.setattr("rvflow.runtime.compiled.version_of", lambda _: "upgraded")
    assert cache_hits() == 0
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(entry))  # no folder can be made there
    assert [cache_hits(), cache_hits()] == [0, 0]


@pytest.mark.parametrize("most_reread", [0, 10**6])
def test_checksums_notice_an_edit_or_a_loss_but_not_a_new_date(tmp_path, monkeypatch, most_reread):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checksums, "MOST_BYTES_REREAD", most_reread)
    folder, content = Path("folder"), np.random.default_rng(0).bytes(1000)
    folder.mkdir()
    (folder / "part").write_bytes(content)
    checksums.record_checksums(folder)
    os.utime(folder / "part", (0, 0))
    checksums.verify_checksums(folder)
    for damage in (lambda path: path.write_bytes(content[::-1]), Path.unlink):
        damage(folder / "part")
        with pytest.raises(InputError, match=f"folder/part is damaged.*Delete {tmp_path}/folder "):
            checksums.verify_checksums(folder)


def test_removing_a_paths_drafts_spares_its_neighbours(tmp_path):
    with atomic(tmp_path / "1-of-1") as draft:
        draft.write_text("whole")
        remove_drafts(tmp_path / "1")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
