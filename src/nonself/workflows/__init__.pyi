from .progress import Listener as Listener
from .progress import listening as listening
from .source import Source as Source
