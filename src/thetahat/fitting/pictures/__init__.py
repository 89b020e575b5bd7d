"""The numbers behind each picture and report. `report.plots` draws them, and `report.page` lays them out.

Each module is imported on first use, so that a plain fit does not pay for Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
