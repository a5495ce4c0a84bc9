format: jb-book
root: index
parts:
  - caption: Six results
    numbered: 1
    chapters:
      - file: variance
      - file: flattening
      - file: delta_method
      - file: covariances
      - file: seed_and_sample
      - file: overconfidence
  - caption: Evidence
    chapters:
      - file: mlp
      - file: linear
      - file: fair_test
      - file: ladder
      - file: replication
  - caption: Your own model
    chapters:
      - file: tutorial
      - file: bootstrap
  - caption: Background
    chapters:
      - file: limits
      - file: notation
      - file: related_work
  - caption: Manual
    chapters:
      - file: command
      - file: auditing
      - file: comparing
      - file: api
      - file: running
      - file: benchmarks
