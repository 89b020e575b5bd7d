"""How well a parameter can be estimated: information, bounds, derivations and simulation studies."""
