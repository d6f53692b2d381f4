"""The figures' common style, and their SVG."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from rvflow.report.elements import Plot

WIDTH = 11  # inches
RASTER_DPI = 200
LONGEST_LABEL = 24
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
INDENT = re.compile(r"^ +<", re.MULTILINE)
STYLE: Any = {
    "text.parse_math": False,  # a name may hold a $
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, which an editor can restyle
    "svg.hashsalt": "rvflow",  # the same figure gives the same file
}


def shortened(name: str, most: int = LONGEST_LABEL) -> str:
    """Return a name on one line, and short enough to leave the axes their room."""
    name = " ".join(name.split())
    return name if len(name) <= most else name[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def plot(
    name: str,
    draw: Callable[[Figure], Any],
    height: float = 3.4,
    caption: str = "",
    width: float = WIDTH,
) -> Plot:
    """Let `draw` fill an empty figure, and return it as SVG. Sizes are in inches.

    Pass `rasterized=True` to a layer of thousands of points, to keep the file small.
    """
    svg = io.StringIO()
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", dpi=RASTER_DPI, metadata={"Date": None, "Creator": None})
    text = NOT_IN_XML.sub("\ufffd", svg.getvalue())
    return Plot(name, INDENT.sub("<", text), caption)
