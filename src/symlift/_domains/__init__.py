"""The spaces that a signal can live on, and their groups."""
