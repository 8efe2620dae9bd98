"""Runs the tutorials, and replaces their pictures with those that they make: python docs/site/pictures.py [PAGE ...]"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

from PIL import Image

TUTORIALS = Path(__file__).resolve().parents[1] / "tutorials"
MOST_WIDTH = 900  # In pixels: the site shows no more.


def refresh(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)), {})
        for name in re.findall(r"\]\(pictures/(.*?)\)", text):
            kept = TUTORIALS / "pictures" / name
            if kept.suffix == ".png":
                with Image.open(name) as picture:
                    picture.thumbnail((MOST_WIDTH, picture.height))
                    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(kept, optimize=True)
            else:
                kept.write_bytes(Path(name).read_bytes())


if __name__ == "__main__":
    for page in sys.argv[1:] or sorted(TUTORIALS.glob("*.md")):
        refresh(Path(page))
