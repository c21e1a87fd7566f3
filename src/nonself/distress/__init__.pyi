from .models.leaks import LeakWarning as LeakWarning
from .models.refitted import RefittedScore as RefittedScore
from .models.warning import EarlyWarning as EarlyWarning
from .scoring.classic import scores as scores
from .scoring.ratio_table import ratios as ratios
from .validation.comparison import compare as compare
