"""From rows of samples to second moments and similarities between channels."""
