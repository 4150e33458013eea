"""The colours, lines and markers that every figure shares."""

from typing import Any

from priorreg.reporting.parts import MODE, POSTERIOR

#: From Okabe and Ito's palette for colour-blind readers. Lines and markers differ in shape as well.
ORANGE, BLUE, GREEN, PINK, SKY, AMBER = "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
INK, GREY = "#222222", "#8a8a8a"
LINES: dict[str, dict[str, Any]] = {
    MODE: {"color": ORANGE, "linestyle": (0, (4, 1.5)), "linewidth": 1.8, "zorder": 4},
    POSTERIOR: {"color": BLUE, "linewidth": 1.8, "zorder": 3},
}
MARKS: dict[str, dict[str, Any]] = {
    MODE: {"color": ORANGE, "marker": "x", "linestyle": "none", "zorder": 4},
    POSTERIOR: {"color": BLUE, "marker": "o", "markeredgewidth": 0, "linestyle": "none", "zorder": 3},
}
DOTS: dict[str, Any] = {"marker": "o", "markersize": 3.5, "markeredgewidth": 0, "linestyle": "none", "alpha": 0.7}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}


def changed(style: dict[str, Any], **changes: Any) -> dict[str, Any]:
    """As `style | changes`, but with a type that Matplotlib's keywords accept."""
    return style | changes
