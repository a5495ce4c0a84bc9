# These call the tools in .venv, so they are the versions that `make test` uses.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^(stability|notebooks/study)/
        pass_filenames: false
      - id: imports
        name: imports run one way
        entry: .venv/bin/lint-imports --no-cache
        language: system
        files: ^(stability|notebooks/study)/
        pass_filenames: false
