- id: coworld-validate
  name: coworld-author validate
  description: Judge a Coworld's manifest, Compose file and settings. Name the project folders in `args`.
  entry: coworld-author validate
  language: python
  files: (^|/)(coworld_manifest[^/]*\.json|(docker-)?compose\.ya?ml|coworld-author\.toml)$
  pass_filenames: false
