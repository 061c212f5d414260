site_name: hipseg_bids
site_dir: build/site
strict: true
use_directory_urls: false  # so that the pages also open from a folder
hooks: [docs/site/hooks.py]
exclude_docs: /site/
extra_css: [style.css]
not_in_nav: NOTICE.md

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from the network
  static_templates: []

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - Getting started:
      - tutorial.md
      - masks.md
      - one-scan.md
  - Running a study:
      - usage.md
      - methods.md
      - participants.md
      - quality.md
      - review.md
      - running-again.md
      - clusters.md
  - Results:
      - centiles.md
      - change.md
      - tail.md
      - shape.md
      - statistics.md
      - reliability.md
      - tissue.md
  - Using the masks:
      - spaces.md
      - soft-masks.md
      - samples.md
  - Other methods:
      - tools.md
      - evaluation.md
      - adapting.md
      - adding-a-segmenter.md
  - Reference:
      - commands.md
      - outputs.md
      - python.md
      - benchmarks.md
      - model-cards.md
  - Development:
      - architecture.md
      - training.md
