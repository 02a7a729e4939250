"""What several commands have in common: flags, input, output and the console."""
