"""Settings for the manual. ``make docs`` builds it, with no network, and fails on any warning."""

from importlib.metadata import version as installed_version

project = "symlift"
copyright = "The symlift developers"
version = release = installed_version("symlift")

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_click",
]
templates_path = ["_templates"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes_action = "qe"  # leaves the two hyphens of a flag alone

# A link to one of our public names must lead somewhere. Other libraries' names stay plain text.
nitpicky = True
nitpick_ignore_regex = [("py:.*", r"(?!symlift\.[A-Za-z]).*")]
default_role = "literal"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # What an estimator inherits from these is described in scikit-learn's and PyTorch's manuals.
    "inherited-members": "BaseEstimator,Module,Calculator,BaseException,tuple",
}
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "symlift"
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}
html_sidebars = {"index": [], "architecture": []}


def skip_scikit_learn(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn adds to every estimator."""
    module = getattr(member, "__module__", None) or ""
    return True if module.startswith("sklearn.") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learn)
