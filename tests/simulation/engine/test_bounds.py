"""No index of the engine is out of range."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SUITES = "engine/test_contact.py", "engine/test_joints.py", "sensors/test_sensors.py", "test_surfaces.py"
SUITES += "engine/test_tie_rows.py", "engine/test_motors.py", "engine/test_heaps.py"


@pytest.mark.exhaustive
def test_the_engines_tests_pass_with_bounds_checked(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"TORSOR_CHECK_BOUNDS": "1", "TORSOR_TEST_CACHE": os.environ["TORSOR_CACHE_DIR"]}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--capture=sys",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path}",
    ]
    files = [ROOT / "tests/simulation" / name for name in SUITES]
    run = subprocess.run([*command, *files], env=environment, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[:3000]
