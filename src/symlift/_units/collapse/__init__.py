"""The data collapse: a scale, and the one or two groups on which the target then depends."""
