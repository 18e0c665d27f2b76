"""Mapping files as typed records: conventions, architectures and their layouts."""
