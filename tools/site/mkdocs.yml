site_name: texpack
use_directory_urls: false
extra_css: [prompts.css]
theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc: {permalink: true}]
plugins:
  - search:
      separator: '[\s,:!=\[\]()"`/]+|\.(?!\d)'  # no hyphen, so that --page is not "page"
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            filters: ["!^_"]
            docstring_options: {warnings: false}  # The tests check each parameter.
            extensions: [examples.py]
nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/ci.md
      - guides/debugging.md
      - guides/identifying.md
      - guides/kernels.md
      - guides/kernel-examples.md
      - guides/vulkan.md
      - guides/opencl.md
      - guides/races.md
      - guides/llama-cpp.md
      - guides/ops.md
      - guides/engines.md
      - guides/tracing.md
      - guides/phones.md
      - guides/images.md
      - guides/models.md
  - Reference:
      - reference/tensors.md
      - reference/layouts.md
      - reference/layout-pictures.md
      - reference/patterns.md
      - reference/blocks.md
      - reference/operations.md
      - reference/checking.md
      - reference/dumps.md
      - reference/sweeps.md
      - reference/checker.md
      - reference/traces.md
      - reference/failures.md
      - reference/conformance.md
      - reference/devices.md
      - reference/views.md
      - reference/conventions.md
      - reference/onnx-runtime.md
      - reference/defects.md
      - reference/performance.md
      - reference/api.md
      - reference/commands.md
  - Development:
      - reference/internals.md
      - reference/contributing.md
