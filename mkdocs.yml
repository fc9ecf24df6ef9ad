site_name: regzoo
site_description: A zoo of Bayesian regressions
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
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
  - Declaring a model:
      - models.md
      - conventions.md
      - formulas.md
      - groups.md
      - files.md
  - Getting answers:
      - inference.md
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
