from .clock import Clock as Clock
from .clock import find_time as find_time
from .grouping import number_incidents as number_incidents
from .order import OutOfOrder as OutOfOrder
