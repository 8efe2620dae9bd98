"""The immutable description of a robot: building, editing and checking it."""

from torsor.model.actuators import Actuator as Actuator
from torsor.model.cameras import Camera as Camera
from torsor.model.description import Model as Model
from torsor.model.joints import Joint as Joint
from torsor.model.joints import Mimic as Mimic
from torsor.model.loops import Coupling as Coupling
from torsor.model.loops import Loop as Loop
from torsor.model.parts import Frame as Frame
from torsor.model.parts import Geometry as Geometry
from torsor.model.parts import Link as Link
from torsor.model.sensors import Sensor as Sensor
from torsor.model.tendons import Tendon as Tendon
