"""A figure as an image that lives inside the page."""

import base64
import io
import warnings

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from priorreg.reporting.parts import Panel

#: In inches. Lettering stays legible when either is shown at the width of a phone.
WIDTH, WIDE = 4.3, 5.0
STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so it can show any script
    "svg.hashsalt": "priorreg",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 10,
    "axes.edgecolor": "#555555",
    "axes.formatter.limits": (-4, 7),
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}


def as_data_uri(panel: Panel) -> str:
    """The same bytes each time, whatever the user's Matplotlib settings."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((WIDE if panel.wide else WIDTH, panel.height), dpi=72, layout="constrained")
        FigureCanvasSVG(figure)
        ax = figure.add_subplot()
        ax.locator_params(nbins=5)
        panel.draw(ax=ax)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
