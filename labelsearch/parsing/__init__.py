"""Scene parsers, their inference, and the labelled data that they learn from."""
