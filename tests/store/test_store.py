import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from helpers import write_store
from rvflow.runtime.errors import InputError
from rvflow.store.chunks import CHUNK, COMPRESSED, Vector, VectorWriter
from rvflow.store.frames import load_frame, save_frame
from rvflow.store.genotype_writer import MAX_SAMPLES, create_store
from rvflow.store.genotypes import MISSING, Store


@given(st.integers(0, 2**32 - 1), st.integers(1, 60), st.integers(1, 30), st.integers(1, 4))
def test_any_rows_read_back_as_written(tmp_path_factory, seed, n, m, n_blocks):
    rng = np.random.default_rng(seed)
    codes = rng.binomial(2, rng.choice([0, 0.02, 0.5, 0.98, 1], (m, 1)), (m, n)).astype(np.int8)
    codes[rng.random((m, n)) < 0.1] = MISSING
    path = tmp_path_factory.mktemp("store") / "store.h5"
    samples = [f"0{i} é" for i in range(n)]
    variants = pd.DataFrame({"chrom": "chr1", "pos": range(m), "ref": "A", "alt": "CT"})
    with create_store(path, samples) as writer:
        for block in np.array_split(codes, n_blocks):
            writer.append(sparse.csr_array(block))
        writer.describe(variants)
    rows = np.flatnonzero(rng.random(m) < 0.6)
    called = codes != MISSING
    ref_is_minor = (codes * called).sum(axis=1) > called.sum(axis=1)
    minor = np.where(ref_is_minor[:, None] & called, 2 - codes, codes)
    with Store(path) as store:
        assert store.samples.tolist() == samples
        assert store.variants()[list(variants)].equals(variants)
        assert (store.read(rows).toarray() == codes[rows]).all()
        assert (store.read_minor(rows, ref_is_minor[rows]).toarray() == minor[rows]).all()
        assert (
            store.read_minor(rows, ref_is_minor[rows], with_missing=False).toarray()
            == (minor * called)[rows]
        ).all()


def test_reading_leaps_over_common_variants(tmp_path):
    genotypes = np.random.default_rng(0).binomial(
        2, [0.001, 0.9, 0.001, 0.9, 0, 0.001], (50_000, 6)
    )
    rare = np.array([0, 2, 4, 5])
    with Store(write_store(tmp_path / "store.h5", genotypes)) as store:
        assert (store.read(rare).toarray() == genotypes.T[rare]).all()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = write_store(tmp_path / "store.h5", np.ones((3, 2)))
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), create_store(path, ["a"]):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_newer_format_is_refused_by_name(tmp_path):
    path = write_store(tmp_path / "store.h5", np.ones((3, 2)))
    with h5py.File(path, "r+") as file:
        file.attrs["rvflow_format_version"] = "99"
    with pytest.raises(InputError, match=r"store\.h5 is a genotype store of format version 99"):
        Store(path)


def test_other_and_damaged_files_are_refused(tmp_path):
    path = write_store(tmp_path / "store.h5", np.ones((3, 2)))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"store\.h5 cannot be read"):
        Store(path)
    save_frame(tmp_path / "genes.parquet", "gene table", pd.DataFrame({"a": [1]}))
    with pytest.raises(InputError, match="is not an rvflow test table"):
        load_frame(tmp_path / "genes.parquet", "test table")


def test_too_many_samples_are_refused(tmp_path):
    too_many = range(MAX_SAMPLES + 1)
    with (
        pytest.raises(InputError, match="limit is 10,000,000"),
        create_store(tmp_path / "s", too_many),
    ):
        pass


def test_chunks_are_those_of_hdf5s_own_filters(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**40, 2 * CHUNK + 5)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        writer = VectorWriter(file, "ours", np.int64)
        for piece in np.split(values, [0, 7, CHUNK, CHUNK + 1]):
            writer.extend(piece)
        writer.finish()
        file.create_dataset("theirs", data=values, **COMPRESSED)
    starts, stops = np.array([[3, 9, 9, CHUNK - 2], [9, 9, 11, 2 * CHUNK + 5]])
    with h5py.File(tmp_path / "a.h5") as file:
        assert np.array_equal(file["ours"], values)
        found = Vector(file["theirs"]).stretches(starts, stops)
    assert np.array_equal(found, values[np.r_[3:11, CHUNK - 2 : len(values)]])


def test_a_damaged_chunk_is_refused(tmp_path):
    path = write_store(tmp_path / "store.h5", np.ones((3, 2)))
    with h5py.File(path) as file:
        chunk = file["alt/calls"].id.get_chunk_info(0)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size - 1] ^= 1
    path.write_bytes(content)
    with Store(path) as store, pytest.raises(InputError, match=r"store\.h5 cannot be read"):
        store.read(np.arange(2))


@pytest.mark.parametrize(
    "packing",
    [{}, COMPRESSED | {"shuffle": False}, COMPRESSED | {"chunks": (2,)}],
    ids=["plain", "unshuffled", "other chunks"],
)
def test_a_repacked_store_gives_the_same_calls(tmp_path, packing):
    calls = np.array([[0, 1, MISSING], [2, 0, 1], [0, 0, 2]])
    path = write_store(tmp_path / "store.h5", calls)
    with h5py.File(path, "r+") as file:
        for name in ["alt/calls", "alt/offsets", "missing/calls", "missing/offsets"]:
            file.create_dataset(name, data=file.pop(name)[:], **packing)
    with Store(path) as store:
        assert np.array_equal(store.read(np.arange(3)).toarray(), calls.T)


def everything_in(path):
    with Store(path) as store:
        calls = [block.toarray().tolist() for _, block in store.blocks()]
        return list(store.samples), store.variants().to_dict(), calls


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    rng = np.random.default_rng(0)
    path = write_store(tmp_path / "store.h5", rng.integers(0, 4, (30, 20)))
    whole, expected, n_refused = path.read_bytes(), everything_in(path), 0
    names = [whole.index(name) for name in (b"chrom", b"n_samples", b"text")]
    for place in [*names, *rng.choice(np.flatnonzero(list(whole)), 300)]:
        content = bytearray(whole)
        content[place] ^= 1 << rng.integers(8)
        (damaged := tmp_path / f"{place}.h5").write_bytes(content)
        try:
            assert everything_in(damaged) == expected
        except InputError as error:
            n_refused += str(error).startswith(str(damaged))
    assert n_refused > 290


def test_a_store_in_hdf5s_older_layout_opens(tmp_path):
    path = write_store(tmp_path / "store.h5", np.array([[0, 1, MISSING], [2, 0, 1]]))
    with h5py.File(path) as new, h5py.File(tmp_path / "old.h5", "w", libver="earliest") as old:

        def copy(name, node):
            if isinstance(node, h5py.Dataset):
                old.create_dataset(name, data=node[:], **COMPRESSED).attrs.update(node.attrs)

        new.visititems(copy)
        old.attrs.update(new.attrs)
    assert everything_in(tmp_path / "old.h5") == everything_in(path)


def test_calls_are_packed_across_chunks(tmp_path):
    codes = np.random.default_rng(0).integers(0, 4, (60, CHUNK // 4), np.int8)
    codes[:8] = 1  # these end exactly with a chunk
    pieces = np.split(codes, [4, 4, 8, 9, 10, 40, 41])
    with create_store(tmp_path / "store.h5", list(map(str, range(CHUNK // 4)))) as writer:
        for piece in pieces:
            writer.append(sparse.csr_array(piece))
    with Store(tmp_path / "store.h5") as store:
        assert np.array_equal(store.read(np.arange(60)).toarray(), codes)


def test_a_store_that_could_not_be_finished_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="damaged"), create_store(tmp_path / "s", ["a"]) as writer:
        writer.append(sparse.csr_array(np.ones((1, 1), np.int8)))
        raise InputError("damaged")
    assert not list(tmp_path.iterdir())
