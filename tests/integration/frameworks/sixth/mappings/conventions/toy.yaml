version: 1
kinds:
  linear:
    w: {from: weight, as: out in -> in out}
    b: bias
