"""Sphinx's settings for the manual, which `python run.py docs` builds."""

import re

from sphinx.application import Sphinx

import hyla

project, release = "Hyla", hyla.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

# This theme loads nothing from the network, and its search also works when the pages are opened as files.
html_theme, html_title = "furo", "Hyla"
html_show_copyright = html_copy_source = False

# Headings get the anchors that GitHub gives them, so the same links work in the repository.
myst_heading_anchors = 4
# This would turn the two hyphens of an option into a dash.
smartquotes = False

# Docstrings mark code with single backticks, as Markdown does.
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autoclass_content = "both"
add_module_names = False
napoleon_use_ivar = True


def _add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the index: a group for each heading, with the pages that are listed under it."""
    if page == "index":
        for section in source[0].split("\n## ")[1:]:
            pages = re.findall(r"(?m)^- \[.*?\]\(([^)#]+)\.md\)", section)
            lines = ["```{toctree}", ":hidden:", f":caption: {section.splitlines()[0]}", *pages, "```"]
            source[0] += "\n" + "\n".join(lines) + "\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_navigation)
