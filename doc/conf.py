"""Sphinx settings. Build with ``sphinx-build -W doc doc/_build``."""

import slt_estimators

project = "slt_estimators"
release = slt_estimators.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "matplotlib.sphinxext.plot_directive",
]
exclude_patterns = ["_build"]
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
