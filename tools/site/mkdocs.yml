# build.py adds the folders, the menu and the plugins.
site_name: tensorwrench
strict: true
use_directory_urls: false
validation:
  omitted_files: info
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false # The pages fetch nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }
extra_css: [style.css]
markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 3 }
