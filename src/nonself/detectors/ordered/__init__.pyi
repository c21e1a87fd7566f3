from .clock import Clock as Clock
from .clock import find_time as find_time
from .grouping import number_incidents as number_incidents
from .incidents import IncidentLog as IncidentLog
from .order import OutOfOrder as OutOfOrder
from .stream import Stream as Stream
from .suggestion import suggest_time as suggest_time
