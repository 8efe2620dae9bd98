"""The back end that writes C99."""

from torsor.tracing.c.files import header_file as header_file
from torsor.tracing.c.files import source_file as source_file
from torsor.tracing.c.functions import Function as Function
from torsor.tracing.c.functions import constant as constant
