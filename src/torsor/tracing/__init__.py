"""Records a function's arithmetic as a graph and compiles it. This package knows no physics, and is internal."""

from torsor.tracing import elementary as elementary
from torsor.tracing import functions as functions
from torsor.tracing import linear as linear
from torsor.tracing.arrays import Array as Array
from torsor.tracing.arrays import Shape as Shape
from torsor.tracing.arrays import alike as alike
from torsor.tracing.arrays import batch_shape as batch_shape
from torsor.tracing.arrays import blockwise as blockwise
from torsor.tracing.arrays import epsilon as epsilon
from torsor.tracing.arrays import fixed as fixed
from torsor.tracing.arrays import is_traced as is_traced
from torsor.tracing.arrays import known as known
from torsor.tracing.arrays import may_be_nonzero as may_be_nonzero
from torsor.tracing.arrays import operands as operands
from torsor.tracing.arrays import positive as positive
from torsor.tracing.arrays import real as real
from torsor.tracing.arrays import refuse as refuse
from torsor.tracing.arrays import variable as variable
from torsor.tracing.arrays import whole_number as whole_number
from torsor.tracing.arrays import zeros_for as zeros_for
from torsor.tracing.kernel import kernel as kernel
from torsor.tracing.program import trace as trace
from torsor.tracing.threads import get_threads as get_threads
from torsor.tracing.threads import set_threads as set_threads
from torsor.tracing.traced import Traced as Traced
