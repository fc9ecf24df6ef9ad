site_name: regzoo
site_description: A zoo of Bayesian regressions
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks/formulas.py, docs/hooks/search.py]
extra_css: [manual.css]
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - Overview: index.md
  - Getting started:
      - installation.md
      - tutorial.md
  - Declaring a model:
      - models.md
      - responses.md
      - conventions.md
      - formulas.md
      - groups.md
      - files.md
  - Getting answers:
      - inference.md
      - predicting.md
      - questions.md
      - workflow.md
      - plots.md
      - saving.md
      - large-data.md
      - command-line.md
  - Reference:
      - errors.md
      - translating.md
      - performance.md
      - api.md
  - Developing:
      - extending.md
      - architecture.md
      - algorithms.md
