"""rvflow in a notebook. docs/python.md has examples. PyTorch is imported only to score."""

from rvflow.api.analysis import Analysis
from rvflow.api.genotypes import Genotypes, GenotypeStore, open_store
from rvflow.api.model import Model, load_model
from rvflow.api.results import Results, open_results
from rvflow.runtime.errors import InputError

__all__ = [
    "Analysis",
    "GenotypeStore",
    "Genotypes",
    "InputError",
    "Model",
    "Results",
    "load_model",
    "open_results",
    "open_store",
]
