"""Writes pictures as PNG or as an animated GIF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from torsor.errors import ArgumentError
from torsor.formats.output import check_output, whole_bytes
from torsor.tracing import Array

_PALETTE_FRAMES = 6


def check_picture_file(file: str, inputs: Sequence[str] = ()) -> bool:
    """Whether it is to be an animation."""
    suffix = Path(file).suffix.lower()
    if suffix not in (".png", ".gif"):
        raise ArgumentError(f'A picture is saved as .png, or animated as .gif, not as "{Path(file).name}".')
    check_output(file, inputs)
    return suffix == ".gif"


def write_png(file: str, pixels: Array) -> None:
    from PIL import Image

    with whole_bytes(file) as stream:
        Image.fromarray(pixels).save(stream, "PNG", optimize=True)


def write_gif(file: str, frames: Array, hundredths: int) -> None:
    """All the frames share a palette and are not dithered, so what stands still does not flicker and is stored once."""
    from PIL import Image

    some = frames[np.unique(np.linspace(0, len(frames) - 1, _PALETTE_FRAMES).astype(int))]
    palette = Image.fromarray(np.concatenate(some)).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    with whole_bytes(file) as stream:
        first.save(stream, "GIF", save_all=True, append_images=rest, duration=10 * hundredths, loop=0)
