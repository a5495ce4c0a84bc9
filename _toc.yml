format: jb-book
root: index
parts:
  - caption: Start here
    chapters:
      - file: opening
  - caption: The original's six points
    numbered: 1
    chapters:
      - file: variance
      - file: flattening
      - file: delta_method
      - file: covariances
      - file: seed_and_sample
      - file: overconfidence
  - caption: Two results of our own
    numbered: 1
    chapters:
      - file: flips
      - file: arbitrariness
  - caption: Evidence
    chapters:
      - file: replication
      - file: mlp
      - file: linear
      - file: fair_test
      - file: transformer
      - file: ladder
      - file: updates
  - caption: Your own model
    chapters:
      - file: tutorial
      - file: retraining
      - file: bootstrap
  - caption: Background
    chapters:
      - file: limits
      - file: glossary
      - file: notation
      - file: related_work
  - caption: Manual
    chapters:
      - file: command
      - file: auditing
      - file: comparing
      - file: gate
      - file: api
      - file: running
      - file: benchmarks
      - file: changelog
