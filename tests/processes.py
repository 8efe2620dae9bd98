"""Child processes that start at once, since they are forked, and that may be killed."""

import multiprocessing
import resource
import signal
import warnings


def forked(function, *arguments):
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # That this process has threads.
        child.start()
    return child


def status(child):
    """Its exit code. One that hangs is killed."""
    child.join(120)
    child.kill()
    child.join()
    return child.exitcode


def die_past(size):
    """The system will kill this process in the middle of the write that takes a file past that many bytes."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    fail_past(size)


def fail_past(size):
    """Such a write will stop there with an error, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
