# Neither hook names a stage: pre-commit 3.2 renamed them, and later versions warn of the old names.
- id: glovebox
  name: Glovebox review
  description: Reviews what the commit introduces. Builds Glovebox on first use.
  language: script
  entry: deploy/ci/pre-commit-hook review --staged
  pass_filenames: false
  always_run: true

- id: glovebox-system
  name: Glovebox review
  description: Reviews what the commit introduces, with the glovebox on the PATH.
  language: system
  entry: glovebox review --staged
  pass_filenames: false
  always_run: true
