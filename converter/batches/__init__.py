"""Many conversions: manifests, the record of what is done, workers and Ray."""
