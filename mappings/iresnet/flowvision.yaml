version: 1
extends: insightface
convention: oneflow
marker: features.running_mean
