"""The contacts that a recording keeps for its replay."""

import numpy as np
import pytest

import torsor as ts
from tests.worlds import CUBE, floor, in_the_yard
from torsor.simulation.recording import contact_log
from torsor.simulation.recording.contact_table import contacts_at
from torsor.simulation.recording.recording import recorded_contacts


def resting_cube():
    world = floor()
    world.add_body("cube", CUBE, mass=1, position=(0, 0, 0.05))
    return ts.Simulation(world)


@pytest.mark.parametrize("worlds", [None, 2])
def test_each_row_has_the_contacts_of_its_step_and_keeping_them_changes_nothing(tmp_path, worlds):
    sim, control = in_the_yard(worlds=worlds), in_the_yard(worlds=worlds)
    for each in (sim, control):
        each["cube"].v = np.arange(12.0).reshape(2, 6)[slice(None) if worlds else 0] / 10
        each.step(3)
    sim.start_recording(every=50, contacts=True)
    sim.step(70)
    sim.rollout(steps=230)
    sim.stop_recording().save(tmp_path / "run.npz")
    table = recorded_contacts(ts.Recording.load(tmp_path / "run.npz"))
    for row in range(7):
        control.step(50 * bool(row))
        now = control.contacts()
        for world in range(worlds or 1):
            links, point, force = contacts_at(table, row, world)
            own = now.world == world
            assert np.array_equal(np.array(sim.link_names)[links], now.bodies[own])
            assert np.array_equal(point, now.point[own])
            assert np.array_equal(force, now.force[own])
    assert len(links) >= 4
    assert np.array_equal(sim["dog"].q, control["dog"].q)


def test_past_the_limit_rows_have_no_contacts_and_the_user_is_told(monkeypatch):
    monkeypatch.setattr(contact_log, "MAX_RECORDED_CONTACTS", 10)
    with pytest.warns(ts.TorsorWarning, match="later rows get none") as said:
        run = resting_cube().rollout(steps=5, contacts=True)
    assert (len(said), len(run), recorded_contacts(run)[:, 0].tolist()) == (1, 6, [0] * 4 + [1] * 4)


@pytest.mark.parametrize(("column", "value"), [(0, 3), (1, 1), (2, -1), (3, 2), (8, np.nan)])
def test_damaged_contacts_are_refused(tmp_path, column, value):
    run = resting_cube().rollout(steps=2, contacts=True)
    recorded_contacts(run)[-1, column] = value
    run.save(tmp_path / "run.npz")
    with pytest.raises(ts.ModelError, match="its contacts"):
        ts.Recording.load(tmp_path / "run.npz")
