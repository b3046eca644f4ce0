"""Sphinx settings."""

import skgen

project = "skgen"
release = skgen.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
html_show_copyright = False
exclude_patterns = ["_build"]
default_role = "literal"
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,Pipeline,RegressorMixin,TransformerMixin,tuple",
    "exclude-members": "get_metadata_routing,set_output,set_fit_request,set_score_request",
}
templates_path = ["_templates"]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "write_computation_times": False,
}
