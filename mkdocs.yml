site_name: acme_explore
site_description: Reinforcement learning on sparse rewards, from unlabeled prior data
site_dir: build/site

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The theme's fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site/style.css]

hooks: [docs/site/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CHANGELOG.md, acme_explore]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false  # Reads the source, so that the build needs no JAX.
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Getting started:
      - Overview: overview.md
      - Installation: install.md
      - Tutorial: tutorial.md
      - which-method.md
  - Your own task: [environments.md, data.md, cameras.md, robots.md, python.md, safety.md]
  - Working with runs: [runs.md, improving.md, report.md, export.md, troubleshooting.md]
  - At scale: [sweeps.md, clusters.md, gpu.md, faults.md]
  - Methods:
      - auto.md
      - scout.md
      - planner.md
      - explore.md
      - supe.md
      - sunrise.md
      - goals.md
      - imitation.md
      - skills.md
      - paper.md
      - results.md
  - Reference:
      - commands.md
      - settings.md
      - metrics.md
      - tasks.md
      - formats.md
      - stored-formats.md
      - api.md
      - changelog.md
  - Development: [extending.md, own-algorithm.md, architecture.md, contributing.md]
