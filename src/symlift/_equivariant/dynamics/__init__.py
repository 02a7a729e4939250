"""Laws of motion: from measured trajectories to a law, its verdict and its forecasts."""
