from .immune import ImmuneDetector as ImmuneDetector
from .neural import NeuralDetector as NeuralDetector
from .sequences.detector import SequenceDetector as SequenceDetector
from .textbook.dendritic import DendriticCells as DendriticCells
from .textbook.negative import NegativeSelection as NegativeSelection
from .textbook.positive import PositiveSelection as PositiveSelection
from .textbook.vdetector import VDetector as VDetector
