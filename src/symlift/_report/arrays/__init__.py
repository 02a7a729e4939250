"""The figures, words and pages of maps, checks and studies."""
