- id: glovebox
  name: Glovebox review
  description: Reviews what the commit introduces. Builds Glovebox on first use.
  language: rust
  entry: glovebox review --staged
  pass_filenames: false
  always_run: true
  stages: [pre-commit]

- id: glovebox-system
  name: Glovebox review
  description: Reviews what the commit introduces, with the glovebox on the PATH.
  language: system
  entry: glovebox review --staged
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
