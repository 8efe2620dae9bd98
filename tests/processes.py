"""Child processes: those that start at once, since they are forked, and may be killed; and one for JAX."""

import multiprocessing
import resource
import signal
import subprocess
import sys
import warnings
from pathlib import Path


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
    sys.dont_write_bytecode = True  # An import would leave a file that is cut short, for every later one to fail on.
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def run_with_jax(*checks):
    """Calls each `check(jax)` in a process apart, since JAX's threads make a later fork unsafe."""
    script = "import jax; jax.config.update('jax_enable_x64', True); jax.config.update('jax_platforms', 'cpu')"
    for check in checks:
        script += f"\nfrom {check.__module__} import {check.__name__} as check; check(jax)"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
