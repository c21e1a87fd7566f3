from .patterns import Pattern as Pattern
from .patterns import PatternFinder as PatternFinder
from .patterns import Patterns as Patterns
from .patterns import find_patterns as find_patterns
