"""A figure that a notebook shows. matplotlib's own is shown only once pyplot has chosen a back end."""

import io

from matplotlib.figure import Figure


class InlineFigure(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png")
        return stream.getvalue()
