title: The stability ladder
author: The stability ladder contributors
copyright: "2026"
only_build_toc_files: false
# Each page is a MyST file. Its paired notebook holds the outputs that nbval checks.
exclude_patterns: ["*.ipynb", "_ext"]
bibtex_bibfiles: [references.bib]

execute:
  # "cache" and "force" both serve stale numbers after the package or a result changes.
  execute_notebooks: inline
  timeout: 120
  stderr_output: warn

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath, smartquotes]

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: ""

sphinx:
  recursive_update: true
  local_extensions:
    strict_book: book/_ext
    reader_aids: book/_ext
    readable_figures: book/_ext
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    nb_eval_name_regex: ".+"
    bibtex_reference_style: author_year
    bibtex_default_style: as_cited
    autodoc_typehints: none
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    # Keep parameters that share a description together, and do not repeat it for each.
    napoleon_use_param: false
    # Despite its name, this is what keeps the underscore that ends a fitted attribute.
    strip_signature_backslash: true
    html_show_copyright: false
    html_theme_options:
      # Without this the theme shows two search boxes and a dead phone menu.
      navbar_persistent: []
      use_download_button: false
