"""From similarities between channels to their places."""
