"""One module for each verb. The steps meet only here."""
