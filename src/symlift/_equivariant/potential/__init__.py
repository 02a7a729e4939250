"""The energy of many particles: pair terms, and a kernel on the surroundings of each."""
