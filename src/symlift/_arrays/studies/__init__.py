"""Checking recordings against each other: summaries, peers, rigs and the study as a whole."""
