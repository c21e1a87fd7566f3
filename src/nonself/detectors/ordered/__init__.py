"""Rows in time: each entity's history as evidence, and alarms as incidents."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
