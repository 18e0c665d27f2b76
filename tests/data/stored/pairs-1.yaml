version: 1
source: torch
target: paddle
pairs:
  - {from: fc, to: dense, kind: linear}
