# Copy to .github/workflows/, and set the paths under `env`. Record the reference once, and commit it:
#   weightferry record examples/shapes.pt -o examples/shapes.wfref --source-model examples/shapes_model.py:in_torch
name: parity
on: [push, pull_request]
permissions:
  contents: read
env:
  WEIGHTFERRY: .  # a checkout or git URL of weightferry
  SOURCE: examples/shapes.pt
  REFERENCE: examples/shapes.wfref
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
      - run: weightferry envs install paddle
      - run: weightferry convert "$SOURCE" ported.pdparams
      - run: >
          weightferry verify --reference "$REFERENCE" ported.pdparams --level forward
          --target-model "$TARGET_MODEL"
          --junit parity.xml --html parity.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: parity
          path: parity.*
