name: TF Serving contract

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RE2_MODELS: ${{ github.workspace }}/runs/serving/re2
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make setup
      - name: Train and export a model
        run: |
          .venv/bin/re2 train examples/support/train.tsv --epochs 1 -o runs/model
          .venv/bin/re2 export runs/model "$RE2_MODELS/1"
      - run: docker compose -f serving/compose.yaml up --build --wait
      - run: >-
          .venv/bin/pytest tests/contract --model runs/model
          --server 127.0.0.1:8500 --rest 127.0.0.1:8501 --deadline 2 --batching
      - run: curl --fail --silent 127.0.0.1:8501/metrics | grep request_count
      - if: always()
        run: docker compose -f serving/compose.yaml logs
