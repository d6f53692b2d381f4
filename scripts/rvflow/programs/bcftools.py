"""Starts the bcftools that pysam bundles, so that no job needs it installed."""

import sys

# Each call gets its own process, because bcftools keeps state from one call to the next.
BCFTOOLS = """
import sys, pysam.bcftools
try:
    getattr(pysam.bcftools, sys.argv[1])(*sys.argv[2:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.strip().splitlines()[-1])
"""


def bcftools_command(*arguments: object) -> list[str]:
    """Return the command line for `subprocess` that runs bcftools with these arguments."""
    return [sys.executable, "-c", BCFTOOLS, *map(str, arguments)]
