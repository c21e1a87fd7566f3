"""From many alarms to a few decisions: patterns, and the rows most worth a label."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
