"""The two questions of "The passive symmetries of machine learning" (sections 3 and 6).

Units alone give the time of a fall and the range of a throw, up to a number and a function of the
angle, and they rule out the mass as a cause. A few throws on Earth then predict one on the Moon.
"""

import argparse

import numpy as np
import pandas as pd

from symlift import UnitsRegressor, dimensional_analysis

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="use fewer throws")
n_throws = 20 if parser.parse_args().quick else 60

print("How long does a mass m take to fall from a height h?")
print(dimensional_analysis({"m": "kg", "g": "m/s^2", "h": "m"}, "s").describe("T"))

print("\nHow far does it fly when thrown at a speed v and an angle theta?")
units = {"m": "kg", "g": "m/s^2", "v": "m/s", "theta": "degree"}
print(dimensional_analysis(units, "m").describe("L"))

print("\nWith air, the list of inputs is longer, and the mass is no longer ruled out:")
in_air = dimensional_analysis({**units, "radius": "m", "air_density": "kg/m^3"}, "m")
print("  groups:", ", ".join(map(str, in_air.groups)))

rng = np.random.default_rng(0)
throws = pd.DataFrame(
    rng.uniform([0.1, 9.81, 2, 10], [5, 9.81, 15, 80], (n_throws, 4)), columns=list(units)
)
ranges = throws.v**2 / throws.g * np.sin(2 * np.radians(throws.theta))
model = UnitsRegressor(units, "m").fit(throws, ranges * rng.normal(1, 0.02, n_throws))

on_the_moon = {"m [g]": [46], "g [ft/s^2]": [5.32], "v [km/h]": [144], "theta": [45]}
((low, high),) = model.predict_interval(on_the_moon)
print(f"\nFrom {n_throws} throws on Earth, a golf ball at 144 km/h on the Moon flies")
print(f"  {model.predict(on_the_moon)[0]:.0f} m (95% interval {low:.0f} to {high:.0f} m);", end=" ")
print(f"the true range is {40**2 / (5.32 * 0.3048):.0f} m.")
