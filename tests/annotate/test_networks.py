"""SpliceAI against Illumina's answers, and DeepRiPe and DeepSEA on random weights."""

import hashlib
import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import genome
import networks
from helpers import read_tsv, rvflow
from rvflow.annotate.components import Components
from rvflow.annotate.networks import spliceai
from rvflow.annotate.networks.deepripe import DeepRipe
from rvflow.annotate.networks.deepripe_tracks import (
    PAPERS_TRACKS,
    PROTEINS,
    file_name,
    input_length,
)
from rvflow.annotate.networks.deepsea import DeepSea
from rvflow.annotate.networks.patches import Activations
from rvflow.annotate.source import Genome
from rvflow.annotate.sources.deepripe import DeepRipeScores
from rvflow.annotate.sources.deepsea import deepsea_source
from rvflow.annotate.sources.spliceai_network import DELTAS, SpliceAiNetwork
from rvflow.formats.columns import DEEPRIPE, DEEPRIPE_PLUS, DEEPSEA
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.runtime.errors import InputError

SPLICEAI = Path(find_spec("spliceai").origin).with_name("models")
# Each file's input length and outputs, and the outputs that the papers use, in the columns' order.
DEEPRIPE_FILES = {
    "eclip_model_encodeHepG2_high2_seq.h5": (200, 10, [4]),
    "eclip_model_encodeK562_mid1_seq.h5": (200, 19, [15]),
    "eclip_model_encodeK562_low_seq.h5": (200, 18, [11]),
    "parclip_model_high_seq.h5": (150, 11, [10]),
    "parclip_model_med_seq.h5": (150, 21, [0, 9]),
    "parclip_model_low_seq.h5": (150, 27, [0, 3]),
}
BASES = genome.SEQUENCES["chr1"]
# In two genes on opposite strands: an SNV, a deletion and an insertion. Then one at a contig's start.
SITES = [
    ("chr1", 1500, BASES[1499], "A" if BASES[1499] != "A" else "C"),
    ("chr1", 1520, BASES[1519:1524], BASES[1519]),
    ("chr1", 1540, BASES[1539], BASES[1539] + "GATTACA"),
]


@pytest.mark.reference
def test_spliceai_gives_illuminas_scores(reference, real_reference, monkeypatch):
    folder = reference("annotation") / "spliceai"
    model = read_gene_model(next(reference("real").glob("*windows.gtf.gz")), real_reference)
    sources = [
        SpliceAiNetwork(
            Genome(real_reference, model.chosen), SPLICEAI, masked, next(folder.glob("genes.*.tsv"))
        )
        for masked in (False, True)
    ]
    assert "spliceai" not in sys.modules
    known, compute = {}, sources[0].probabilities

    def remembered(exons, sites):
        if (key := sites["gene_name"].iloc[0]) not in known:
            known[key] = compute(exons, sites)
        return known[key]

    expected = read_tsv(folder / "expected.tsv", na_values=".", dtype={"chrom": str})
    for masked, source in enumerate(sources):
        monkeypatch.setattr(source, "probabilities", remembered)
        rows = expected[expected["mask"] == masked].assign(
            gene_name=lambda t: t["gene"].fillna("PSMF1")
        )
        assert source.applies_to(rows).equals(rows["DS_AG"].notna())
        rows = rows.dropna(subset="DS_AG")
        found = source.deltas(rows)
        assert np.abs(found[DELTAS[:4]] - rows[DELTAS[:4]]).max(axis=None) < 1e-5
        is_clear = rows[DELTAS[:4]].to_numpy() > 1e-4
        assert np.array_equal(
            found[DELTAS[4:]].to_numpy()[is_clear], rows[DELTAS[4:]].to_numpy()[is_clear]
        )


@pytest.fixture(scope="module")
def one_spliceai_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spliceai, "N_MODELS", 1)
        return spliceai.SpliceAi(SPLICEAI)


VARIANTS = st.builds(
    lambda start, size, inserts: spliceai.Variant(
        start, 1 if inserts else size, "GTAAG" * size if inserts else "T"
    ),
    st.integers(0, 12_000),
    st.sampled_from([1, 2, 100]),
    st.booleans(),
)


@settings(max_examples=4)
@given(variants=st.lists(VARIANTS, min_size=2, max_size=3))
def test_spliceais_shortcut_equals_a_run_on_the_whole_sequence(one_spliceai_model, variants):
    sequence = "".join(np.random.default_rng(1).choice(list("ACGT"), 12_100))
    padded = "N" * 5050 + sequence + "N" * 5050
    with h5py.File(SPLICEAI / "spliceai1.h5") as file:
        for (start, size, alt), found in zip(
            variants, one_spliceai_model.probabilities(sequence, variants), strict=True
        ):
            window = padded[start : start + size + 10_100]
            for ours, bases in zip(
                found, [window, window[:5050] + alt + window[-5050:]], strict=True
            ):
                # Random bases have hardly a splice site, so small probabilities must agree too.
                np.testing.assert_allclose(
                    ours, networks.plain_spliceai(file, bases), rtol=1e-3, atol=1e-12
                )


@pytest.fixture(scope="module")
def deepripe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deepripe")
    return folder, networks.write_deepripe(
        folder, {name: described[:2] for name, described in DEEPRIPE_FILES.items()}
    )


def binding_by_keras(models, window):
    """The eight tracks, from four crops of a window of 204 bases."""
    tracks = []
    for name, (length, _, outputs) in DEEPRIPE_FILES.items():
        bases = networks.encoded(window if length == 200 else window[25:-25])
        crops = np.stack([bases[shift : shift + length] for shift in range(4)])
        tracks += models[name].predict_on_batch(crops).mean(axis=0)[outputs].tolist()
    return np.array(tracks)


def windows(row, left, size):
    padded = "N" * 1000 + genome.SEQUENCES[row.chrom] + "N" * 1000
    before, after = padded[: row.pos + 999][-left:], padded[row.pos + 999 + len(row.ref) :]
    return [(before + allele + after)[:size] for allele in (row.ref, row.alt)]


def test_deepripe_scores_as_keras_does(deepripe, small_genome):
    folder, models = deepripe
    rows = genome.rows_of(SITES, small_genome.reference)
    rows.loc[len(rows)] = rows.iloc[0].to_dict() | {"pos": 30, "ref": BASES[29], "alt": "N"}
    found = DeepRipeScores(small_genome, folder).annotate(rows)
    assert set(rows["strand"]) == {"+", "-"}
    for row in rows.itertuples():
        on_plus = windows(row, 101, 204)
        on_strand = on_plus if row.strand == "+" else map(genome.reverse_complement, on_plus)
        for columns, pair in [(DEEPRIPE, on_strand), (DEEPRIPE_PLUS, on_plus)]:
            ref, alt = (binding_by_keras(models, window) for window in pair)
            assert np.abs(alt - ref).max() > 1e-3
            is_scored = columns is DEEPRIPE or len(row.ref) == len(row.alt)
            np.testing.assert_allclose(
                found.loc[row.Index, columns], (alt - ref) * (1 if is_scored else np.nan), atol=2e-6
            )


def test_explain_gives_every_track_and_maps_that_add_up(deepripe, tmp_path):
    folder, models = deepripe
    genome.write_genome(tmp_path)
    config, variant = (
        genome.annotation_config(tmp_path, deepripe=str(folder)),
        ":".join(map(str, SITES[0])),
    )
    assert (
        "genes on both strands (PLUS, MINUS)"
        in rvflow("explain", config, variant, tmp_path / "out", fails=True).text
    )
    rvflow("explain", config, variant, tmp_path / "out", "--strand", "-", "--tracks", "QKI_hepg2")
    binding = read_tsv(tmp_path / "out/binding.tsv", index_col="track")
    maps = read_tsv(tmp_path / "out/attribution.tsv").groupby("allele")
    assert len(binding) == sum(n_outputs for _, n_outputs, _ in DEEPRIPE_FILES.values())
    [row] = pd.DataFrame(SITES[:1], columns=["chrom", "pos", "ref", "alt"]).itertuples()
    for allele, window in zip(
        ["ref", "alt"], map(genome.reverse_complement, windows(row, 101, 204)), strict=True
    ):
        of_allele, expected = maps.get_group(allele), binding_by_keras(models, window)[0]
        assert binding.loc["QKI_hepg2", allele] == pytest.approx(expected, abs=2e-6)
        assert of_allele.set_index("offset").loc[0, "base"] == genome.reverse_complement(
            getattr(row, allele)
        )
        assert of_allele["attribution"].sum() == pytest.approx(
            expected - binding_by_keras(models, "N" * 204)[0], abs=2e-3
        )
    assert (tmp_path / "out/attribution.png").read_bytes()[1:4] == b"PNG"


def test_a_keras_file_of_another_network_is_refused(tmp_path):
    import keras

    path, track = tmp_path / "parclip_model_high_seq.h5", [("parclip_high", "ELAVL1")]
    for arguments, message in [
        ((150, 11, 0, [keras.layers.BatchNormalization()]), "unknown kind BatchNormalization"),
        ((150, 12, 0), "where 11 values belong"),
        ((200, 11, 0), "not a Keras file of DeepRiPe"),
    ]:
        networks.keras_deepripe(*arguments).save(path)
        with pytest.raises(InputError, match=message):
            DeepRipe(tmp_path, track)


@pytest.mark.reference
def test_deepripes_tracks_are_the_makers(reference):
    names = read_tsv(reference("annotation") / "formats/deepripe.output_names.tsv")
    ours = [
        [file_name(m), input_length(m), n, protein]
        for m, proteins in PROTEINS.items()
        for n, protein in enumerate(proteins)
    ]
    assert ours == names.iloc[:, :4].to_numpy().tolist()


@pytest.fixture(scope="module")
def deepsea(tmp_path_factory):
    path, model = (
        tmp_path_factory.mktemp("deepsea") / "deepsea_predict.pth",
        networks.plain_deepsea(),
    )
    torch.save(model.state_dict(), path)
    yield path, model
    path.unlink()


def test_deepsea_scores_as_plain_pytorch_does(deepsea, small_genome):
    path, model = deepsea
    assert {name.rpartition(".")[0] for name in model.state_dict()} == {
        "2.0",
        "2.4",
        "2.8",
        "2.12.1",
        "2.14.1",
    }
    rows = genome.rows_of(
        [*SITES, ("chr2", 400, genome.SEQUENCES["chr2"][399], "N")], small_genome.reference
    )
    source = deepsea_source(small_genome, path, [], None, 10)
    tracks = [0, 1, 300, 600, 917, 918]
    source.components = Components(np.zeros(919), np.ones(919), np.eye(919)[:, tracks], 0)
    for row, found in zip(rows.itertuples(), source.annotate(rows).to_numpy(), strict=True):
        ref, alt = (
            networks.plain_deepsea_prediction(model, window) for window in windows(row, 499, 1000)
        )
        assert np.abs(alt - ref)[tracks].max() > 1e-3
        np.testing.assert_allclose(found, (alt - ref)[tracks], atol=5e-6)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 3), st.integers(1, 3))
def test_shared_patches_give_what_dense_layers_do(seed, width, stride, dilation):
    torch.manual_seed(seed)
    bases = "".join(np.random.default_rng(seed).choice(list("AAACGTN"), 300))
    # Windows that differ in one base, which a key that overflowed would lose.
    sequences = [bases[n // 3 :][:n] + "C" + bases[n // 3 :][n + 1 : 250] for n in range(0, 60, 2)]
    kernel, bias = torch.randn(3, 4, 1, width), torch.randn(3)
    found = Activations.of_bases(sequences, torch.device("cpu"))
    found = found.convolve(kernel, bias, stride, dilation).pool(20, 2)
    dense = torch.from_numpy(np.stack([networks.encoded(sequence).T for sequence in sequences]))
    dense = torch.conv1d(dense, kernel[:, :, 0], bias, stride, dilation=dilation)
    expected = torch.max_pool1d(dense, 20, 2).mT
    np.testing.assert_allclose(found.values[found.ids], expected, atol=1e-5)


def test_only_the_published_weights_may_be_in_pytorchs_old_format(deepsea, tmp_path, monkeypatch):
    path, window = tmp_path / "old.pth", [BASES[:1000]]
    torch.save(deepsea[1].state_dict(), path, _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"saved by PyTorch 1\.6 or later"):
        DeepSea(path)
    checksum = hashlib.md5(path.read_bytes()).hexdigest()
    monkeypatch.setattr("rvflow.annotate.networks.deepsea.PUBLISHED_MD5", checksum)
    assert np.array_equal(DeepSea(path).predict(window), DeepSea(deepsea[0]).predict(window))
    path.unlink()


def test_deepsea_runs_no_pickle(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in (pickle.dumps(Trap(), 2), b"<html>"):
        (tmp_path / "weights.pth").write_bytes(content)
        with pytest.raises(InputError, match=r"Give Kipoi's deepsea_predict\.pth"):
            DeepSea(tmp_path / "weights.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.reference
def test_components_of_real_differences_are_scikit_learns(reference):
    path = reference("annotation") / "formats/deepsea.diff.tsv.gz"
    table = read_tsv(path).rename(
        columns={"#CHROM": "chrom", "POS": "pos", "REF": "ref", "ALT": "alt"}
    )
    rows = table.iloc[:, :5].assign(
        gene_id="G", gene_name="", strand="+", transcript_id="", amino_acids=""
    )
    found = (
        deepsea_source(None, None, [path], None, 10)
        .annotate(rows)
        .loc[rows.index, DEEPSEA]
        .to_numpy()
    )
    expected = PCA(6, svd_solver="full").fit_transform(scale(table.iloc[:, 5:].to_numpy()))
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_gpu_gives_what_the_cpu_does(deepripe, deepsea):
    variants = [spliceai.Variant(pos - 1, len(ref), alt) for _, pos, ref, alt in SITES]
    results = []
    for device in (torch.device("cpu"), None):
        splicing = spliceai.SpliceAi(SPLICEAI, device)
        binding, chromatin = (
            DeepRipe(deepripe[0], PAPERS_TRACKS, device),
            DeepSea(deepsea[0], device),
        )
        assert {network.device.type for network in (splicing, binding, chromatin)} == {
            "cpu" if device else "cuda"
        }
        results.append(
            [
                *(array for pair in splicing.probabilities(BASES, variants) for array in pair),
                binding.binding([BASES[n : n + 204] for n in range(50)]),
                binding.attribution(BASES[:204], PAPERS_TRACKS[0]),
                chromatin.predict([BASES[n : n + 1000] for n in range(5)]),
            ]
        )
    for on_cpu, on_gpu in zip(*results, strict=True):
        np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)
