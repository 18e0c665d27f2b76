python: ["3.11"]
steps:
  - install: [numpy]
