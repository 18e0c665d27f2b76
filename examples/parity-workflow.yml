# Copy to .github/workflows/, and set the paths under `env`.
name: parity
on: [push, pull_request]
permissions:
  contents: read
env:
  WEIGHTFERRY: .  # a checkout or git URL of weightferry
  SOURCE: examples/shapes.pt
  SOURCE_MODEL: examples/shapes_model.py:in_torch
  TARGET_MODEL: examples/shapes_model.py:in_paddle
jobs:
  parity:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        id: python
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/weightferry/envs
          key: weightferry-${{ runner.os }}-${{ steps.python.outputs.python-version }}
      - run: pip install "$WEIGHTFERRY"
      - run: weightferry envs install torch paddle
      - run: weightferry convert "$SOURCE" ported.pdparams
      - run: >
          weightferry verify "$SOURCE" ported.pdparams --level forward
          --source-model "$SOURCE_MODEL" --target-model "$TARGET_MODEL"
          --junit parity.xml --html parity.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: parity
          path: parity.*
