"""Sphinx's settings. The paths are within the folder that build.py fills."""

project = "Tenon"
extensions = ["myst_parser", "breathe", "autoapi.extension"]
exclude_patterns = ["include", "python", "xml"]

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
default_role = "literal"

myst_heading_anchors = 3

breathe_projects = {"tenon": "xml"}
breathe_default_project = "tenon"
breathe_domain_by_extension = {"h": "c", "hpp": "cpp"}
breathe_show_include = False

autoapi_dirs = ["python/tenon"]
autoapi_file_patterns = ["*.pyi", "*.py"]
autoapi_ignore = ["*/serve/*"]  # It is a command.
autoapi_root = "reference/python"
autoapi_options = ["members", "undoc-members", "imported-members", "special-members"]
autoapi_python_class_content = "both"
autoapi_add_toctree_entry = False

# Each header declares the namespace again, and C names a struct and its typedef alike.
suppress_warnings = ["duplicate_declaration"]
