from .faults import Fault as Fault
from .sandbox import Sandbox as Sandbox
from .store import Call as Call
from .store import Resource as Resource
