# `make docs` builds this site. hooks.py adds the pages that lie elsewhere in the repository.
site_name: fobos
docs_dir: pages
site_dir: ../build/site
hooks: [hooks.py]

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # they would come from the network
  features: [content.code.copy, navigation.sections, navigation.footer, toc.follow]
extra_css: [style.css]
extra:
  generator: false
  # The offline plugin fetches a script of this name from the network, unless one is listed.
  polyfills: [iframe-worker.js]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_labels: false
            show_attribute_values: false
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            line_length: 88
            docstring_options: { returns_multiple_items: false }
            docstring_section_style: list
            members_order: source

markdown_extensions:
  - toc:
      toc_depth: 3
      permalink: true
      # As GitHub makes its anchors.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: README.md
  - Start:
      - docs/install.md
      - docs/tutorial.md
      - docs/concepts.md
  - Test a design:
      - docs/cores.md
      - docs/ports.md
      - docs/recipes.md
      - docs/assess.md
      - docs/simulation.md
      - docs/analysis.md
      - docs/method.md
      - docs/cost.md
  - Measure in a lab:
      - docs/lab.md
      - docs/instruments.md
      - docs/protocols.md
      - docs/from-fobos.md
  - Work with other tools:
      - docs/files.md
      - docs/python.md
  - Built-ins and figures:
      - docs/built-in-cores.md
      - docs/softcore.md
      - docs/results.md
      - docs/performance.md
  - Reference:
      - commands.md
      - functions.md
      - classes.md
      - accumulators.md
      - extending.md
  - Project:
      - docs/contributing.md
      - CHANGELOG.md
