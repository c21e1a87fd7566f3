"""What the commands do, for Python: whole jobs on files, folders and pipes of any size."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
