# insightface's names, with Paddle's own layers.
version: 1
extends: insightface
convention: paddle
model: null
runs_in: null
