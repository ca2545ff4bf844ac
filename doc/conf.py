"""Sphinx settings. Build with ``sphinx-build -W doc doc/_build``."""

from docutils import nodes

import slt_estimators

project = "slt_estimators"
release = slt_estimators.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "matplotlib.sphinxext.plot_directive",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Plain fields keep the trailing underscores of fitted attributes.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

plot_formats = [("png", 100)]
plot_include_source = True
plot_html_show_formats = plot_html_show_source_link = False

html_theme = "furo"
html_title = project
html_static_path, html_css_files = ["_static"], ["tables.css"]
html_show_copyright = False


def link_to_scikit_learn(app, environment, reference, text):
    """Its pages have regular addresses, so the build needs no inventory from the network."""
    name = reference["reftarget"]
    if name == "r2_score":  # a label in the docstring of the regressors' score
        name = "sklearn.metrics.r2_score"
    if not name.startswith("sklearn."):
        return None
    address = f"https://scikit-learn.org/stable/modules/generated/{name}.html"
    return nodes.reference("", "", text, refuri=address)


def setup(app):
    app.connect("missing-reference", link_to_scikit_learn)
