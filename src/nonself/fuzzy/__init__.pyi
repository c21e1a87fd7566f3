from . import terms as terms
from .formats.files import read_system as read_system
from .formats.files import write_system as write_system
from .inference.rules import rule_table as rule_table
from .inference.system import FuzzySystem as FuzzySystem
from .learning.classifier import FuzzyRuleClassifier as FuzzyRuleClassifier
from .learning.regressor import FuzzyRuleRegressor as FuzzyRuleRegressor
from .terms import FuzzyVariable as FuzzyVariable
