version: 1
defaults: {to: npz}
items:
  - source: source.pt
