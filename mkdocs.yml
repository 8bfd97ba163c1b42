site_name: gpumap
strict: true
use_directory_urls: false # so that site/index.html works without a server
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from a CDN
  navigation_depth: 3
extra_css: [extra.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
            filters: ["!^_"]

nav:
  - Overview: index.md
  - Install: install.md
  - Tutorials:
      - tutorials/table3.md
      - tutorials/own-table.md
      - tutorials/new-fitness.md
  - How-to:
      - how-to/library.md
      - how-to/engine.md
      - how-to/explain.md
      - how-to/exports.md
      - how-to/sweeps.md
      - how-to/extending.md
      - how-to/cluster.md
  - Reference:
      - reference/command-line.md
      - reference/map-page.md
      - reference/input-tables.md
      - reference/harness.md
      - reference/configuration.md
      - reference/store.md
      - reference/reports.md
      - reference/data.md
      - reference/preprocessing.md
      - reference/mapping.md
      - reference/explanations.md
      - reference/api.md
  - Method notes:
      - notes/method.md
      - notes/compact-search.md
      - notes/reproduction.md
      - notes/performance.md
      - notes/architecture.md
