"""Functions of a vector of three and a (3, 3) matrix that between them use all that can be traced."""

import numpy as np


def filled(x, y):
    out = np.zeros_like(x, shape=(2, 3))
    out[0] = x
    out[1, 1:] += y[0, :2]
    return out


EXPRESSIONS = {
    "arithmetic": lambda x, y: (x + 1) * (2 - y) / (x * x + 3) - -x,
    "powers": lambda x, y: x**3 + abs(x) ** 0.5 + (y + 9) ** -2 + abs(y) ** x + 2.0**x,
    "roots and logs": lambda x, y: np.sqrt(abs(x)) + np.log(1 + y * y) + np.exp(-x) + np.hypot(x, y) + np.tanh(-x),
    "trigonometry": lambda x, y: np.sin(-x) * np.cos(-y) + np.tan(x) + np.arctan2(x, y) + np.arctan(y),
    "inverse sines": lambda x, y: np.arcsin(x / 9) + np.arccos(y / 9),
    "extremes": lambda x, y: np.minimum(x, y) + 2 * np.maximum(x, 0) + np.clip(y, -0.5, 0.5) + np.max(y, axis=0),
    "rounding": lambda x, y: np.floor(3 * x) + np.ceil(y) + np.sign(y) + np.degrees(x),
    "comparisons": lambda x, y: 1.0 * (x < y) + 2 * (x >= y) + 4 * (x == y) + 8 * (x != x) + 16 * (y > 0),
    "logic": lambda x, y: np.where(((x > 0) & ~(y > 0)) | ((x < -1) ^ (y < -1)), x, y) + ((x > 0) + (y > 0)),
    "any and all": lambda x, y: np.where(np.any(y > 1, axis=1), x, np.all(x > -1) * 1.0),
    "products": lambda x, y: y @ x + x @ y + (y @ y.T)[0] + np.dot(x, x) + np.cross(x, y)[1] + np.outer(x, x)[2],
    "stacks of matrices": lambda x, y: np.stack([y, y.T]) @ y @ x,
    "reductions": lambda x, y: y.sum(0) + np.mean(y, axis=1) + np.prod(x) + np.trace(y) + np.linalg.norm(y, axis=1),
    "joining": lambda x, y: np.concatenate([x, [1.0, 0.0], y.ravel(), np.block([[y, np.eye(3)]]).reshape(-1)]),
    "rearranging": lambda x, y: np.diag(x) + np.triu(y) + np.roll(y, 1, 0)[::-1] + y[[2, 0, 1]][:, None].sum(1),
    "filling": filled,
    "near one": lambda x, y: (
        np.expm1(x) + np.log1p(y * y) + np.logaddexp(x, y) + np.log2(3 + x * x) + np.log10(y**2) + np.exp2(x)
    ),
    "hyperbolas": lambda x, y: (
        np.sinh(x) + np.cosh(y) + np.arcsinh(x) + np.arccosh(2 + y * y) + np.arctanh(x / 9) + np.sinc(y / 9)
    ),
    "remainders": lambda x, y: (
        x % 0.7 + np.fmod(y, -0.3) + y // 0.4 + np.rint(3 * x) + np.round(y, 1) + np.trunc(2 * y)
    ),
    "signs": lambda x, y: np.copysign(x, y) + np.heaviside(y, 0.5) + np.fmin(x, y) + 2 * np.fmax(x, y) + np.cbrt(y),
    "pieces": lambda x, y: (
        np.interp(y, [-1, 0, 0.5], x)
        + np.select([y > 1, y > 0], [x, y], -x)
        + np.polyval(x, y)
        + np.isclose(x, y, atol=0.3)
    ),
    "runs": lambda x, y: np.append(np.cumsum(y, axis=1) + y.cumsum()[3:6], np.diff(y, axis=0)) + np.delete(x, [0, 1]),
    "norms": lambda x, y: (
        np.linalg.norm(x, 1) + np.linalg.norm(y, np.inf, axis=0) + np.linalg.norm(y, "fro") + np.vecdot(x, y)
    ),
    "summation": lambda x, y: (
        np.einsum("ij,j,k->ki", y, x, x)
        + np.einsum("ii", y)
        + np.einsum("...j,kj", y, y)
        + np.einsum("ji", y)
        + np.inner(y, y)
    ),
    "solving": lambda x, y: (
        np.linalg.solve(y, x) / np.linalg.norm(np.linalg.inv(y)) + np.linalg.solve(np.tril(y) + 9 * np.eye(3), y)
    ),
    "determinants": lambda x, y: (
        np.linalg.det(y) + np.linalg.det(y[:2, :2]) + np.linalg.det(np.block([[y, x[:, None]], [x, 1]]))
    ),
    "factors": lambda x, y: np.linalg.cholesky(np.stack([y @ y.T + np.eye(3), np.diag(1 + x * x)])),
    "lists": lambda x, y: (
        np.array([[np.cos(x[0]), 1], [x[1], 0]]) @ np.sin(np.array([y[0, 0], x[2]])) + np.r_[x[:1], 2]
    ),
}
