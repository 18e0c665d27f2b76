version: 1
rules:
  - {match: fc.*, rename: dense.*}
