"""Sphinx's settings. `make docs` builds the site, which must work from a folder with no network."""

import sys
from pathlib import Path

import torsor

sys.path.insert(0, str(Path(__file__).with_name("site")))

project = "Torsor"
release = torsor.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "sphinx-mathjax-offline", "generated"]

# The pages are GitHub's Markdown: its anchors, and its fences for equations.
myst_heading_anchors = 4
myst_fence_as_directive = ["math"]

smartquotes = False  # It would make a dash of the two hyphens in --option.
default_role = "literal"  # Docstrings put code in single backticks.
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_member_order = "alphabetical"
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "tuple, dict, Sequence, BaseException",
}

html_theme = "furo"
html_title = f"Torsor {release}"
html_static_path = ["site/static"]
html_css_files = ["torsor.css"]
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # A summary is fetched, which a browser refuses for a page in a folder.
