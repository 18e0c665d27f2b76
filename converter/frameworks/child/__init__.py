"""Runs under a framework's own interpreter, so it imports only numpy and this folder."""
