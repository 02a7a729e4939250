"""Textbook laws from outside the Feynman set, on which the search for formulas is also scored.

Each has a formula, the target's unit, and the unit and range of each input.
"""

ANGLE, PURE = "rad", "-"
LAWS = {
    "Rutherford": (
        "(Z*e**2/(16*pi*eps*E*sin(theta/2)**2))**2",
        "m^2",
        {"Z": (PURE, 1, 3), "e": ("A*s", 1, 2), "eps": ("F/m", 1, 2), "E": ("J", 1, 3)}
        | {"theta": (ANGLE, 0.5, 3)},
    ),
    "ellipse": (
        "a*(1-e**2)/(1+e*cos(theta-theta0))",
        "m",
        {"a": ("m", 1, 3), "e": (PURE, 0.1, 0.8), "theta": (ANGLE, 0, 5), "theta0": (ANGLE, 0, 2)},
    ),
    "radial speed": (
        "sqrt(2/m*(E-U-L**2/(2*m*r**2)))",
        "m/s",
        {"m": ("kg", 1, 3), "E": ("J", 8, 12), "U": ("J", 1, 3), "L": ("J*s", 1, 3)}
        | {"r": ("m", 1, 3)},
    ),
    "binary period": (
        "2*pi*sqrt(a**3/(G*(m1+m2)))",
        "s",
        {"a": ("m", 1, 3), "G": ("N*m^2/kg^2", 1, 3), "m1": ("kg", 1, 5), "m2": ("kg", 1, 5)},
    ),
    "Compton": (
        "E/(1+E/(m*c**2)*(1-cos(theta)))",
        "J",
        {"E": ("J", 1, 3), "m": ("kg", 1, 3), "c": ("m/s", 1, 3), "theta": (ANGLE, 0.3, 3)},
    ),
    "aberration": (
        "acos((cos(theta)-v/c)/(1-v/c*cos(theta)))",
        ANGLE,
        {"theta": (ANGLE, 0.5, 3), "v": ("m/s", 1, 3), "c": ("m/s", 4, 6)},
    ),
    "Doppler": (
        "f*sqrt(1-v**2/c**2)/(1+v/c*cos(theta))",
        "1/s",
        {"f": ("1/s", 1, 5), "v": ("m/s", 1, 3), "c": ("m/s", 4, 8), "theta": (ANGLE, 0, 6)},
    ),
    "Klein-Nishina": (
        "r**2/2*(w/w0)**2*(w/w0+w0/w-sin(theta)**2)",
        "m^2",
        {"r": ("m", 1, 5), "w": ("1/s", 1, 5), "w0": ("1/s", 1, 5), "theta": (ANGLE, 0, 3)},
    ),
    "charged particle": (
        "sqrt(p**2*c**2+m**2*c**4)+q*V",
        "J",
        {"p": ("N*s", 1, 5), "c": ("m/s", 1, 3), "m": ("kg", 1, 3), "q": ("A*s", 1, 3)}
        | {"V": ("V", 1, 5)},
    ),
    "van der Waals": (
        "k*T/(v-b)-a/v**2",
        "Pa",
        {"k": ("J/K", 1, 2), "T": ("K", 2, 5), "v": ("m^3", 2, 6), "b": ("m^3", 0.3, 1.5)}
        | {"a": ("J*m^3", 1, 3)},
    ),
    "Lennard-Jones": (
        "4*eps*((s/r)**12-(s/r)**6)",
        "J",
        {"eps": ("J", 1, 3), "s": ("m", 1, 1.2), "r": ("m", 1, 2)},
    ),
    "Morse": (
        "D*(1-exp(-a*(r-r0)))**2",
        "J",
        {"D": ("J", 1, 3), "a": ("1/m", 0.5, 1.5), "r": ("m", 1, 4), "r0": ("m", 1, 2)},
    ),
    "damped spring": (
        "A*exp(-t/tau)*cos(w*t)",
        "m",
        {"A": ("m", -2, 2), "t": ("s", 0, 4), "tau": ("s", 2, 5), "w": ("1/s", 1, 3)},
    ),
    "resonance": (
        "F/(m*sqrt((w0**2-w**2)**2+g**2*w**2))",
        "m",
        {"F": ("N", 1, 3), "m": ("kg", 1, 3), "w0": ("1/s", 1, 3), "w": ("1/s", 1, 3)}
        | {"g": ("1/s", 0.5, 2)},
    ),
    "water waves": (
        "sqrt(g*k*tanh(k*h))",
        "1/s",
        {"g": ("m/s^2", 5, 10), "k": ("1/m", 0.2, 2), "h": ("m", 0.3, 2)},
    ),
    "Fermi-Dirac": (
        "1/(exp((E-mu)/(k*T))+1)",
        PURE,
        {"E": ("J", 1, 6), "mu": ("J", 1, 4), "k": ("J/K", 1, 2), "T": ("K", 0.5, 2)},
    ),
    "Ergun": (
        "150*mu*v/d**2+1.75*rho*v**2/d",
        "Pa/m",
        {"mu": ("Pa*s", 0.01, 0.05), "v": ("m/s", 0.2, 3), "d": ("m", 0.5, 3)}
        | {"rho": ("kg/m^3", 1, 3)},
    ),
    "Schiller-Naumann": (
        "3*pi*mu*d*v*(1+0.15*(rho*v*d/mu)**0.687)",
        "N",
        {"mu": ("Pa*s", 0.05, 1), "d": ("m", 0.2, 3), "v": ("m/s", 0.2, 5)}
        | {"rho": ("kg/m^3", 1, 5)},
    ),
    "Ranz-Marshall": (
        "2+0.6*sqrt(Re)*Pr**(1/3)",
        PURE,
        {"Re": (PURE, 1, 200), "Pr": (PURE, 0.5, 10)},
    ),
    "Hill": (
        "V*c**2.8/(K**2.8+c**2.8)",
        "mol/s",
        {"V": ("mol/s", 1, 3), "c": ("mol/L", 0.3, 5), "K": ("mol/L", 1, 3)},
    ),
    "log law": (
        "u*(log(z*u/nu)/0.41+5.2)",
        "m/s",
        {"u": ("m/s", 1, 3), "z": ("m", 10, 300), "nu": ("m^2/s", 0.5, 2)},
    ),
    "quadratic drag": (
        "m*g-b*v*Abs(v)",
        "N",
        {"m": ("kg", 1, 3), "g": ("m/s^2", 1, 3), "b": ("kg/m", 1, 2), "v": ("m/s", -3, 3)},
    ),
    "throw": (
        "x0+v*t+a*t**2/2",
        "m",
        {"x0": ("m", -3, 3), "v": ("m/s", -3, 3), "a": ("m/s^2", -2, 2), "t": ("s", 0.1, 3)},
    ),
    "capacitor": (
        "V*(1-exp(-t/(R*C)))",
        "V",
        {"V": ("V", -5, 5), "t": ("s", 0.1, 5), "R": ("ohm", 1, 3), "C": ("farad", 0.5, 2)},
    ),
}

# Laws that the search cannot write, so that any formula for them is an imitation.
UNWRITABLE = {
    "wide pendulum": (
        "4*sqrt(L/g)*elliptic_k(sin(theta/2)**2)",
        "s",
        {"L": ("m", 0.2, 2), "g": ("m/s^2", 2, 20), "theta": (ANGLE, 0.1, 2.8)},
    ),
    "diffusion": (
        "c*erfc(x/sqrt(4*D*t))",
        "mol/L",
        {"c": ("mol/L", 1, 3), "x": ("m", 0.1, 3), "D": ("m^2/s", 0.5, 2), "t": ("s", 0.5, 3)},
    ),
    "Airy disc": (
        "S*(2*besselj(1,k*r)/(k*r))**2",
        "W/m^2",
        {"S": ("W/m^2", 1, 3), "k": ("1/m", 0.5, 1.5), "r": ("m", 0.2, 2.2)},
    ),
    "cooling fin": (
        "T*besselk(0,r/l)",
        "K",
        {"T": ("K", 1, 3), "r": ("m", 0.1, 3), "l": ("m", 1, 2)},
    ),
    "catalyst pellet": (
        "2*besseli(1,phi)/(phi*besseli(0,phi))",
        PURE,
        {"phi": (PURE, 0.2, 12)},
    ),
    "Theis well": (
        "-Q/(4*pi*T)*Ei(-r**2*S/(4*T*t))",
        "m",
        {"Q": ("m^3/s", 1, 3), "T": ("m^2/s", 1, 3), "r": ("m", 1, 8), "S": (PURE, 0.1, 0.5)}
        | {"t": ("s", 1, 5)},
    ),
    "ellipse's perimeter": (
        "4*a*elliptic_e(1-b**2/a**2)",
        "m",
        {"a": ("m", 1, 5), "b": ("m", 0.2, 3)},
    ),
    "Weibull mean": ("s*gamma(1+1/k)", "s", {"s": ("s", 1, 5), "k": (PURE, 0.4, 3)}),
    "yield": (
        "(k*x+F-Abs(k*x-F))/2",
        "N",
        {"k": ("N/m", 1, 3), "x": ("m", 0.1, 3), "F": ("N", 2, 4)},
    ),
    "Churchill": (
        "8*((8/Re)**12+((2.457*log((7/Re)**0.9+0.27*e))**16+(37530/Re)**16)**-1.5)**(1/12)",
        PURE,
        {"Re": (PURE, 5e3, 1e6), "e": (PURE, 1e-5, 5e-3)},
    ),
    "Gnielinski": (
        "(Re-1000)*Pr/(8*(0.79*log(Re)-1.64)**2+35.9*(0.79*log(Re)-1.64)*(Pr**(2/3)-1))",
        PURE,
        {"Re": (PURE, 4e3, 1e5), "Pr": (PURE, 0.7, 30)},
    ),
    "sine integral": ("V*Si(w*t)", "V", {"V": ("V", 1, 3), "w": ("1/s", 1, 2), "t": ("s", 0.2, 4)}),
}
