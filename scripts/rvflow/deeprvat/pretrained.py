"""Loading models that were trained elsewhere, by rvflow or by upstream DeepRVAT."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.config.settings.deeprvat import MODEL_FILE
from rvflow.deeprvat.seed_genes import upstream_scaling
from rvflow.deeprvat.upstream_models import read_input_names, read_parameters
from rvflow.deepset.ensemble import orient
from rvflow.deepset.network import keep_inputs, layer_shapes
from rvflow.deepset.problem import Models
from rvflow.formats.columns import DEEPSEA, PLOF
from rvflow.runtime.errors import InputError
from rvflow.store.records import load_record
from rvflow.units.genes import GeneSource, check_annotations_exist

log = logging.getLogger(__name__)
# MAF_MB at a frequency of 1%, and of a singleton, in the cohort that trained the published weights.
PUBLISHED_RARITY = 10.0, 569.0
GENES_THAT_SET_THE_SCALE = 200


def load_pretrained(
    folder: Path, source: GeneSource, genes: pd.DataFrame, muted: Sequence[str] = ()
) -> Models:
    """Load the models in `folder`, and check that their annotations are available.

    Upstream's models get 0 for the `muted` inputs and for absent DeepSEA components. Their scale is
    set from the qualifying variants of a sample of `genes`.
    """
    if (folder / MODEL_FILE).is_file():
        models = load_record(folder / MODEL_FILE, "model", Models)
        check_annotations_exist(models.scaling.names, source.available)
        return models
    names = read_input_names(folder)
    parameters = read_parameters(folder, layer_shapes(len(names)))
    unused = {*muted, *(name for name in DEEPSEA if name not in source.available)}
    parameters = keep_inputs(parameters, np.array([name not in unused for name in names]))
    names = [name for name in names if name not in unused]
    scaling = upstream_scaling(names).within("MAF_MB", *PUBLISHED_RARITY)
    sampled_genes = genes[:: -(-len(genes) // GENES_THAT_SET_THE_SCALE)]
    rows = pd.concat(
        gene_block[gene_block["qualifies"]]
        for gene_block in source.rows(sampled_genes, [*names, PLOF])
    )
    if rows.empty:
        raise InputError("No variant qualifies for scoring. Raise `variants: {max_maf: ...}`.")
    inputs = scaling.transform(rows[names].to_numpy(np.float64))
    unit = orient(parameters, inputs, rows[PLOF].to_numpy() > 0)
    log.info(f"{len(parameters)} models of upstream DeepRVAT, on {len(names)} inputs")
    return Models(scaling, np.zeros(len(unit), int), parameters, unit, np.empty((len(unit), 0)))
