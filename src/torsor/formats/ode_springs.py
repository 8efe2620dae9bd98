"""ODE's constraint force mixing (cfm) and error reduction (erp), which at a step h are a spring and a damper:

stiffness = erp / (h·cfm)        damping = (1 − erp) / cfm
"""

from torsor.limits import MAX_MODEL_NUMBER, STEP_SECONDS
from torsor.model.give import RIGID, Spring

USUAL_STEP = 0.001  # Gazebo's, in seconds.
USUAL_ERP = 0.2


def spring_of(cfm: float, erp: float, step: float = USUAL_STEP) -> Spring:
    """A cfm of zero is rigid. So is a negative one, which Gazebo takes for none."""
    step = max(step, STEP_SECONDS[0])
    if not cfm * min(step, 1.0) > 1 / MAX_MODEL_NUMBER:
        return RIGID
    erp = USUAL_ERP if erp < 0 else min(erp, 1.0)
    return Spring(erp / step / cfm, (1 - erp) / cfm)


def cfm_and_erp(spring: Spring) -> tuple[float, float]:
    """The numbers that are read as this spring at Gazebo's usual step."""
    total = USUAL_STEP * spring.stiffness + spring.damping
    return 1 / total, USUAL_STEP * spring.stiffness / total
