"""Encodes figures as PNG and PDF."""

import io

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from PIL import Image

_WHITE_THRESHOLD = 252  # quantisation averages the background with the lightest colours


class DisplayableFigure(Figure):
    """A figure that a notebook shows as an image, even if pyplot has not been imported."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render_png(self), {"width": int(self.bbox.width) // 2}


def render_png(figure: Figure) -> bytes:
    """Return `figure` as a palette PNG, which is a third of the size and faster to compress."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    palette = image.getpalette() or []
    image.putpalette([255 if level > _WHITE_THRESHOLD else level for level in palette])
    buffer = io.BytesIO()
    image.save(buffer, "png", dpi=(figure.dpi, figure.dpi))
    return buffer.getvalue()


def render_pdf(figure: Figure) -> bytes:
    """Return `figure` as a PDF. This converts the figure's text to outlines.

    Publishers reject Type 3 fonts, and embedding a TrueType font takes longer than drawing.
    """
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])  # any path effect makes matplotlib draw outlines
    buffer = io.BytesIO()
    metadata = {"Creator": "notegram", "Producer": None, "CreationDate": None}
    FigureCanvasPdf(figure).print_pdf(buffer, metadata=metadata)
    return buffer.getvalue()
