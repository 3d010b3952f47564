"""Sphinx settings. The source folder is the repository's root, so links work on the site as on a code host."""

import re
from importlib import metadata

from docutils import nodes
from sphinx import addnodes

project = "hypertempo"
release = metadata.version(project)
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx-mathjax-offline",
]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"

default_role = "py:obj"
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["site.css"]

# As in ht.latex, ht.symbols.N or sim.simulate(model). All symbols share one entry.
PUBLIC_NAME = re.compile(r"(?:ht\.|(?=(?:theory|numerics|sim|measure|readwrite)\.))(symbols|[\w.]*\w)(?:[.(].+)?")


def add_navigation(app, page, source):
    """Make the sidebar from the README's table of pages, with a caption for each row."""
    if page != root_doc:
        return
    for caption, links in re.findall(r"^\| ([\w ]+) \| (\[.*) \|$", source[0], flags=re.M):
        entries = "\n".join(f"{title} <{path}>" for title, path in re.findall(r"\[(.*?)\]\((.*?)\)", links))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def link_public_names(app, tree):
    """Link code such as `theory.activity` to its entry in the reference, or warn that it has none."""
    for code in list(tree.findall(nodes.literal)):
        found = PUBLIC_NAME.fullmatch(code.astext())
        if not found or isinstance(code.parent, nodes.reference | nodes.title):
            continue
        link = code.parent  # in a docstring, single backticks have made a link already
        if not isinstance(link, addnodes.pending_xref):
            link = addnodes.pending_xref("", code.deepcopy(), refdomain="py", reftype="obj")
            code.replace_self(link)
        if link["refdomain"] == "py":
            link.attributes.update(reftarget=f"hypertempo.{found[1]}", refwarn=True)


def tidy_attributes(app, what, name, member, options, lines):
    if lines and lines[0].startswith("Alias for field number"):  # a named tuple's placeholder
        lines.clear()
    # Napoleon takes what precedes a colon in a property's first line for its type, so give it an empty one.
    if lines and what == "property":
        lines[0] = f": {lines[0]}"


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", tidy_attributes, priority=0)
    app.connect("doctree-read", link_public_names)
