"""The real frameworks, each in a process of its own and with a folder of its own here."""
