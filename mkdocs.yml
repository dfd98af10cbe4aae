site_name: tetoolkit
site_description: Transfer entropy for Jupyter
strict: true
use_directory_urls: false # so that the built pages also open from a folder
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]

# docs/hooks.py adds any other page of a folder to the end of its section.
nav:
  - index.md
  - Guide:
      - guide/getting-started.md
      - guide/files.md
      - guide/input.md
      - guide/neurophysiology.md
      - guide/recordings.md
      - guide/choosing.md
      - guide/measures.md
      - guide/flow.md
      - guide/findings.md
      - guide/studies.md
      - guide/plots.md
      - guide/panels.md
      - guide/systems.md
  - Methods:
      - methods/estimators.md
      - methods/default.md
      - methods/controls.md
  - Validation:
      - validation/recordings.md
      - validation/default.md
      - validation/reproduction.md
  - api.md
  - coming-from.md
  - extending.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # nothing is fetched from the web
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            members: false
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            merge_init_into_class: true
            show_source: false
