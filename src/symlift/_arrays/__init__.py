"""Sensor arrays: finding their maps, and checking their wiring."""
