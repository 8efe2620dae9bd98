"""Rollouts under PyTorch's and JAX's differentiation."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from tests.processes import run_with_jax
from tests.worlds import CUBE, alone, floor, slider


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is an extra: `make torch` installs it")


def pushing(**options):
    """A ram that pushes a box along the floor."""
    ram = ts.RobotBuilder("ram").link("tip", mass=0.5, shapes=ts.Sphere(0.02))
    ram.joint("rail", "prismatic", "world", "tip", pose=ts.pose((-0.07, 0.01, 0.03)), axis=(1, 0, 0))
    world = floor(friction=0.3)
    world.add_robot("ram", ram.build())
    world.add_body("box", CUBE, mass=1.0, position=(0, 0, 0.05), velocity=(0.1, 0, 0), friction=0.3)
    return ts.Simulation(world, dt=0.002, **options)


INPUTS = {"ram.torque": np.linspace(8, 12, 5)[:, None], "ground.friction": np.array(0.25), "ram.v": np.array([0.1])}


def expected():
    """The box's last position, and the slopes of the sum of its positions."""
    sim = pushing()
    sim.set("ground.friction", INPUTS["ground.friction"])
    sim["ram"].v = INPUTS["ram.v"]
    run, pullback = sim.vjp({"ram.torque": INPUTS["ram.torque"]}, hold=10, parameters=["ground.friction"])
    return run["box"].q, pullback({"box.q": np.ones((6, 7))})


def test_torch_gets_the_reverse_pass_and_leaves_the_simulation_alone(torch):
    sim = pushing()
    f, (q, g) = sim.to_torch(hold=10), expected()
    sim.step(7)
    inputs = {name: torch.tensor(x, requires_grad=True) for name, x in INPUTS.items()}
    first, second = f(inputs), f(inputs | {"ground.friction": 0.9})
    first["box.q"].sum().backward()
    assert np.array_equal(first["box.q"].detach(), q)
    assert second["box.q"][-1, 0] < first["box.q"][-1, 0]
    for name, x in inputs.items():
        close(x.grad.numpy(), g[name], 1e-12)
    assert (sim.time, sim.get("ground.friction")) == (7 * sim.dt, 0.3)

    def loss(given):
        return f(given)["box.q"].sum()

    close(torch.func.grad(loss)(inputs)["ram.torque"].detach().numpy(), g["ram.torque"], 1e-12)
    jacobian = torch.func.jacrev(lambda given: f(given)["box.q"])(inputs)["ram.v"]
    close(jacobian.sum((0, 1)).detach().numpy(), g["ram.v"], 1e-9)
    assert f({name: x.float() for name, x in inputs.items()})["ram.v"].dtype == torch.float32


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda func, f: func.jacfwd(f), "reverse derivatives only"),
        (lambda func, f: lambda v: func.vmap(f)(v[None]), "cannot be mapped"),
        (lambda func, f: func.jacrev(func.grad(f)), "first derivatives only"),
    ],
)
@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # PyTorch's forward mode loads through it.
def test_what_torch_cannot_be_given_is_refused_and_is_never_zero(torch, transform, message):
    f = pushing().to_torch(steps=5)
    with pytest.raises(NotImplementedError, match=message):
        transform(torch.func, lambda v: f({"ram.v": v})["box.q"].sum())(torch.tensor([0.1], dtype=torch.float64))


def test_torchs_own_check_passes_for_a_batch_with_shared_inputs_and_a_long_quaternion(torch):
    world = ts.World()
    world.add_body("it", ts.Box((0.1, 0.2, 0.3)), mass=1.0, angular_velocity=(1, 2, 3), velocity=(1, 0, 0))
    f = ts.Simulation(world, worlds=2).to_torch(steps=20, every=10)
    q = torch.tensor([[0, 0, 0, 0.6, 0, 0.8004, 0], [1, 0, 0, 1, 0, 0.01, 0]], dtype=torch.float64, requires_grad=True)
    gravity = torch.tensor([0, 1, -5], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda q, gravity: tuple(f({"it.q": q, "gravity": gravity}).values()), (q, gravity))


def test_a_failed_world_gives_a_shared_weight_no_gradient(torch):
    sim, _ = alone(slider(), worlds=2)
    gain = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    speeds = sim.to_torch()({"r.torque": gain * torch.tensor([[[4.0]], [[1e30]]])})["r.v"]
    with pytest.warns(ts.TorsorWarning, match="1 world failed"):
        speeds.sum().backward()
    close(gain.grad.item(), 4 * sim.dt / 2)


def jax_gets_it_under_jit_and_vmap(jax):
    f, (q, g) = pushing().to_jax(hold=10), expected()
    assert np.array_equal(jax.jit(f)(INPUTS)["box.q"], q)
    gradient = jax.jit(jax.grad(lambda given: f(given)["box.q"].sum()))
    for name, slopes in gradient(INPUTS).items():
        close(np.asarray(slopes), g[name], 1e-12)
    many = jax.vmap(lambda friction: gradient(INPUTS | {"ground.friction": friction}))(np.array([0.25, 0.6]))
    close(np.asarray(many["ram.torque"][0]), g["ram.torque"], 1e-12)
    assert not np.allclose(many["ram.torque"][1], g["ram.torque"])


def jax_takes_a_batch_in_its_own_precision_and_refuses_a_name_as_it_traces(jax):
    with jax.enable_x64(False):
        f, (_, g) = pushing(worlds=3).to_jax(hold=10), expected()
        slopes = jax.grad(lambda given: f(given)["box.q"].sum())(INPUTS)["ram.torque"]
        assert slopes.dtype == np.float32
        close(np.asarray(slopes), 3 * g["ram.torque"], rtol=1e-4)
        with pytest.raises(ts.ArgumentError, match="no derivative"):
            jax.jit(f)(INPUTS | {"ram.delay": 0.0})
        with pytest.raises(ts.ArgumentError, match="must have rows of 1, not 2"):
            jax.eval_shape(f, INPUTS | {"ram.torque": np.zeros((3, 2))})


def the_copy_has_the_compiled_controller_and_python_cannot_be_copied(jax):
    sim, robot = alone(slider(), q=1.0)
    robot.controller(ts.compile(lambda t, q, v, s: (-50 * q - s, s + q)), period=0.002, state=np.zeros(1))
    sim.step(5)
    assert np.array_equal(sim.to_jax(steps=20)({"r.v": robot.v})["r.q"], sim.rollout(steps=20)["r"].q)
    robot.controller(lambda *x: (None, None))
    with pytest.raises(ts.ArgumentError, match="cannot be copied"):
        sim.to_jax(steps=1)


def test_in_jax():
    run_with_jax(
        jax_gets_it_under_jit_and_vmap,
        jax_takes_a_batch_in_its_own_precision_and_refuses_a_name_as_it_traces,
        the_copy_has_the_compiled_controller_and_python_cannot_be_copied,
    )
