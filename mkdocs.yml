site_name: ripplerec
site_description: Accurate, varied recommendations with reasons, from an interaction log.
use_directory_urls: false # so that the site also works when opened as files

theme:
  name: material
  font: false # The site loads nothing from the network.
  icon:
    logo: material/water-circle
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [style.css]
exclude_docs: |
  hooks.py
  __pycache__/

nav:
  - Start:
      - Overview: index.md
      - install.md
      - Tutorial: tutorial.md
  - How to:
      - howto/fit-an-export.md
      - howto/make-lists.md
      - howto/compare-models.md
      - howto/serve.md
      - howto/retrain.md
      - Use a knowledge graph: graph-howto.md
      - Use a database: databases.md
      - Deploy the server: deployment.md
      - Run several servers: replicas.md
      - Embed the library: embedding.md
  - Look up:
      - input.md
      - feedback.md
      - lists.md
      - search.md
      - text.md
      - Shelves and rules: shelves.md
      - Saved models: saved-models.md
      - server.md
      - experiments.md
      - exploration.md
      - explorer.md
      - Evaluation: evaluation.md
      - glossary.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/models.md
  - Models:
      - blend.md
      - lgcnhs.md
      - nrh.md
  - Background:
      - results.md
      - performance.md
      - scale.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            line_length: 76
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true }
