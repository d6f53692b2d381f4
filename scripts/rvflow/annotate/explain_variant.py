"""`rvflow explain`: one variant's effect on every DeepRiPe track, and the bases behind it."""

import logging
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rvflow.annotate.networks.deepripe import LONGEST_ALT, VARIANT_AT, WINDOW, DeepRipe
from rvflow.annotate.networks.deepripe_tracks import ALL_TRACKS, PAPERS_TRACKS, file_name, label
from rvflow.annotate.source import Genome
from rvflow.annotate.windows import windows_of
from rvflow.config.schema import Config
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.genomes.gene_model import GeneModel, read_gene_model
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.files import new_folder

log = logging.getLogger(__name__)
VARIANT = re.compile(r"(.+)[:_-](\d+)[:_-]([ACGT]+)[:_>-]([ACGT]+)", re.IGNORECASE)
COLOURS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00"}
BASES_DRAWN = 40  # on each side


def explain_variant(
    config: Config, variant: str, strand: str | None, labels: Sequence[str], folder: Path
) -> None:
    """Write binding.tsv, attribution.tsv and attribution.png for one variant into a new folder.

    `variant` reads like 1:62598067:T:C, and `strand` is by default that of its gene. Attributions
    are drawn for the tracks in `labels`, or else for the papers' tracks.
    """
    if config.annotations.deepripe is None or config.reference is None:
        raise InputError("The config needs `reference` and `annotations.deepripe`. Add them.")
    if (parts := VARIANT.fullmatch(variant)) is None or len(parts[4]) > LONGEST_ALT:
        raise InputError(
            f"'{variant}' is not a variant that DeepRiPe can score. Write it as 1:62598067:T:C, with at most {LONGEST_ALT} ALT bases."
        )
    weights = config.annotations.deepripe.weights
    tracks = [
        track
        for track in ALL_TRACKS
        if track in PAPERS_TRACKS or (weights / file_name(track[0])).is_file()
    ]
    if len(tracks) < len(ALL_TRACKS):
        absent = dict.fromkeys(
            file_name(model) for model, protein in ALL_TRACKS if (model, protein) not in tracks
        )
        log.warning(f"{weights} lacks {listing(absent)}, so those tracks are left out.")
    by_label = {label(track): track for track in tracks}
    if unknown := [name for name in labels if name not in by_label]:
        raise InputError(f"No track is named '{unknown[0]}'. {suggestion(unknown[0], by_label)}")
    network = DeepRipe(weights, tracks)
    with tempfile.TemporaryDirectory() as scratch:
        index_fasta(config.reference.fasta, Path(scratch, "reference"))
        reference = Reference(Path(scratch, "reference"))
        contig = reference.contig(parts[1], Path(variant))
        pos, ref, alt = int(parts[2]), parts[3].upper(), parts[4].upper()
        if pos < 1 or not reference.has(contig, pos, ref):
            raise reference.mismatch(contig, pos, ref, Path(variant))
        strand = strand or _strand_at(
            read_gene_model(config.reference.genes, reference),
            contig,
            pos,
            config.annotations.exon_distance,
        )
        row = pd.DataFrame(
            [{"chrom": contig, "pos": pos, "ref": ref, "alt": alt, "strand": strand}]
        )
        [of_ref], [of_alt] = windows_of(Genome(reference, pd.DataFrame()), row, VARIANT_AT, WINDOW)
    binding = pd.DataFrame(
        network.binding([of_ref, of_alt]).T, pd.Index(by_label, name="track"), ["ref", "alt"]
    )
    binding["difference"] = binding["alt"] - binding["ref"]
    # Offsets count from the variant's first base, in the RNA's direction.
    offsets = np.arange(WINDOW) - (VARIANT_AT if strand == "+" else WINDOW - 1 - VARIANT_AT)
    maps = pd.concat(
        pd.DataFrame(
            {
                "track": name,
                "allele": allele,
                "offset": offsets,
                "base": list(window),
                "attribution": network.attribution(window, by_label[name]),
            }
        )
        for name in dict.fromkeys(labels or map(label, PAPERS_TRACKS))
        for allele, window in [("ref", of_ref), ("alt", of_alt)]
    )
    with new_folder(folder) as draft:
        binding.sort_values("difference", key=abs, ascending=False).to_csv(
            draft / "binding.tsv", sep="\t"
        )
        maps.to_csv(draft / "attribution.tsv", sep="\t", index=False)
        _figure(maps, binding, f"{contig}:{pos} {ref}>{alt}, {strand} strand").savefig(
            draft / "attribution.png", dpi=130
        )


def _strand_at(model: GeneModel, contig: str, pos: int, distance: int) -> str:
    genes = model.genes
    near = genes[
        (genes["chrom"] == contig)
        & (genes["pos"] - distance <= pos)
        & (pos <= genes["end"] + distance)
    ]
    if near["strand"].nunique() != 1:
        where = f"genes on both strands ({listing(near['gene_name'])})" if len(near) else "no gene"
        raise InputError(f"{contig}:{pos} lies in {where}. Choose with --strand.")
    return near["strand"].iloc[0]


def _figure(maps: pd.DataFrame, binding: pd.DataFrame, title: str) -> Figure:
    n_tracks = maps["track"].nunique()
    figure = Figure((14, 0.8 + 1.4 * n_tracks), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(n_tracks, 2, sharex=True, sharey="row", squeeze=False).flat
    shown = maps[maps["offset"].abs() <= BASES_DRAWN].groupby(["track", "allele"], sort=False)
    for axes, ((track, allele), bases) in zip(panels, shown, strict=True):
        colours = bases["base"].map(COLOURS).fillna("grey")
        axes.axvspan(-0.5, 0.5, color="0.88")
        axes.bar(bases["offset"], bases["attribution"], color=colours)
        for offset, base, colour in zip(bases["offset"], bases["base"], colours, strict=True):
            axes.text(
                offset,
                1.01,
                base,
                color=colour,
                size=6,
                ha="center",
                transform=axes.get_xaxis_transform(),
            )
        axes.set_title(
            f"{track}, {allele.upper()}: binding {binding.loc[track, allele]:.3f}", size=9, pad=11
        )
    figure.supxlabel("Bases from the variant, 5' to 3'")
    return figure
