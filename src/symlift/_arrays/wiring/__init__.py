"""The check of a channel map: faults, the evidence for them, and their repair."""
