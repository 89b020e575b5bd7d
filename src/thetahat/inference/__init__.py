"""Uncertainty: intervals, profiles, the bootstrap, tests, goodness of fit and bias.

Each module is imported on first use, so that a plain fit pays for none of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
