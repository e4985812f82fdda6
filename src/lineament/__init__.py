"""Learn the landmarks of any object from a few labelled images, then find them in photos and video."""

import lazy_loader

__version__ = "0.2.0"
# The names in __init__.pyi are imported when first used, so that the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
