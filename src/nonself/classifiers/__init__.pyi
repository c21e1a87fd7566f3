from .boosted.classifier import ImmuneClassifier as ImmuneClassifier
from .rule_system.classifier import ClassifierSystem as ClassifierSystem
from .textbook.airs import AIRS as AIRS
from .textbook.cascade import SelectionCascade as SelectionCascade
from .textbook.clonal import ClonalClassifier as ClonalClassifier
from .textbook.network import ImmuneNetwork as ImmuneNetwork
