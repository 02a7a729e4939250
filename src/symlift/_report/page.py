"""Self-contained HTML pages, in which users' text stays text."""

import base64
import io
import warnings
from typing import Any

import jinja2
from matplotlib.figure import Figure

MOST_LISTED = 2048  # rows of a table in a page; the files beside it hold them all


def render(template: str, **context: Any) -> str:
    """Fill a template. ``{{ figure | png }}`` in it gives a figure's data URL."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("symlift._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png"] = _data_url
    return environment.get_template(template).render(**context)


def literal(text: object) -> str:
    """Users' text for a Matplotlib label, where a pair of dollar signs would start a formula."""
    return str(text).replace("$", r"\$")


def _data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the figure's font lacks still stands as text on the page.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
