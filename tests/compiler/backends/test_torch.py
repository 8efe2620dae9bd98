"""A kernel under PyTorch's differentiation."""

import numpy as np
import pytest

import torsor as ts
from tests.compare import close

torch = pytest.importorskip("torch", reason="PyTorch is an extra: `make torch` installs it")
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # Its forward mode uses that.
ARM = ts.load(ts.demos.ARM)


@ts.compile
def reach(q, weight):
    return weight * ARM.pose(q, "tool")[:3, 3], np.sum(np.sqrt(np.maximum(q, 0)))


def given(*batch):
    q = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (*batch, 6)))
    return q.requires_grad_(), torch.tensor(1.5, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_its_first_and_second_derivatives_pass_torchs_own_checks(batch):
    f, (q, weight) = reach.to_torch(np.zeros(6), 1.0), given(*batch)
    assert np.array_equal(f(q, weight)[0].detach(), reach(q.detach().numpy(), 1.5)[0])
    assert torch.autograd.gradcheck(f, (q, weight), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, (q, weight))


def test_it_works_under_vmap_and_both_jacobians():
    f, (q, weight) = reach.to_torch(np.zeros(6), 1.0), given(4)
    expected = reach.jacobian()(q.detach().numpy(), 1.5)[0]
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        slopes = torch.func.vmap(jacobian(lambda q, weight: f(q, weight)[0]), (0, None))(q, weight)
        close(slopes.detach().numpy(), expected, 1e-12)
    scaled = torch.func.vmap(lambda weight: f(q, weight)[0])(torch.tensor([1.0, 2.0], dtype=torch.float64))
    assert torch.equal(scaled[1], 2 * scaled[0])


def test_it_keeps_float32_takes_plain_numbers_and_names_a_wrong_shape():
    f, (q, _) = reach.to_torch(np.zeros(6), 1.0), given(5)
    assert f(q.float(), 2.0)[0].dtype == torch.float32
    assert torch.equal(torch.compile(lambda q: 2 * f(q, 1.0)[0], backend="eager")(q.detach()), f(q, 2.0)[0])
    with pytest.raises(ts.ArgumentError, match="q"):
        f(q[:, :5], 1.0)
