from .patterns import Pattern as Pattern
from .patterns import PatternFinder as PatternFinder
from .patterns import Patterns as Patterns
from .patterns import find_patterns as find_patterns
from .suggestions import Suggestion as Suggestion
from .suggestions import suggest_rows as suggest_rows
