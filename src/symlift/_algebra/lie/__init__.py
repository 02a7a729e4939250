"""What a span of generators is: its brackets, its name and its group."""
