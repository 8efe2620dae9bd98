"""The backward pass of iLQR, with bounds on the controls (Tassa, Mansard and Todorov 2014).

A step's unknowns z are the change in its state, n numbers, and then that in its m controls. Matrices are row-major.
"""

import math

from torsor.compiler import Buffer, Struct, compiled, compiled_loop

_MOST_ACTIVE_SETS = 4  # For each control.


class Pass(Struct):
    n: int
    m: int
    damping: float  # Added to each state's curvature. On the controls, it would weaken the feedback.
    caution: float  # Added to each control's. Through contact, strong feedback would carry a step far past its model.
    F: Buffer[float]  # (steps, n, n + m): the next state by z.
    g: Buffer[float]  # (steps, n + m): the cost's gradient,
    H: Buffer[float]  # and (steps, n + m, n + m), its Hessian.
    u: Buffer[float]  # (steps, m): the present controls, which must stay between the next two.
    least: Buffer[float]
    most: Buffer[float]
    V: Buffer[float]  # (n + 1, n): the Hessian and then the gradient of the cost to go. It comes with the last step's.
    k: Buffer[float]  # (steps, m): the change in the controls,
    K: Buffer[float]  # and (steps, m, n), its slope by the state.
    slope: float  # Taking α·k changes the cost by α·slope + α²·curvature / 2.
    curvature: float
    W: Buffer[float]  # (n, n + m): V·F.
    Q: Buffer[float]  # (n + m + 1, n + m): as V, for a step and all after it.
    L: Buffer[float]  # (m, m): the factor of the free controls' curvature.
    newton: Buffer[float]  # (m,)
    is_free: Buffer[bool]


@compiled_loop
def backward(p: Pass) -> bool:
    """Runs the Riccati recursion. Returns False if some step's cost does not curve upwards in its free controls."""
    n, m = p.n, p.m
    w = p.n + p.m
    p.slope = p.curvature = 0.0
    for step in range(len(p.u) // m - 1, -1, -1):
        _expand(p, p.F[step * n * w :], p.g[step * w :], p.H[step * w * w :])
        k = p.k[step * m :]
        K = p.K[step * m * n :]
        Q = p.Q
        if not _minimize_in_box(p, p.u[step * m :], k):
            return False
        for i in range(m):
            p.slope += k[i] * Q[w * w + n + i]
            p.curvature += k[i] * (_gradient(p, k, i) - Q[w * w + n + i])
            for j in range(n):
                K[i * n + j] = -Q[(n + i) * w + j] if p.is_free[i] else 0.0
        _solve(p.L, m, K, n)

        # V = Q_xx + Kᵀ·Q_ux, and its gradient is Q_x + kᵀ·Q_ux. The other terms vanish at the minimum.
        _product(p.V, Q, w, K, n, Q[n * w :], w, n, n, m)
        _product(p.V[n * n :], Q[w * w :], w, k, 1, Q[n * w :], w, 1, n, m)
        for i in range(n):
            for j in range(i):
                p.V[i * n + j] = p.V[j * n + i] = (p.V[i * n + j] + p.V[j * n + i]) / 2
    return True


@compiled
def _expand(p: Pass, F: Buffer[float], g: Buffer[float], H: Buffer[float]) -> None:
    """Q = H + Fᵀ·V·F, and its gradient."""
    n = p.n
    w = p.n + p.m
    for i in range(n):
        p.V[i * n + i] += p.damping
    for i in range(n * w):
        p.W[i] = 0.0
    _product(p.W, p.W, w, p.V, n, F, w, n, w, n)
    _product(p.Q, H, w, F, w, p.W, w, w, w, n)
    for i in range(n, w):
        p.Q[i * w + i] += p.caution
    _product(p.Q[w * w :], g, w, p.V[n * n :], 1, F, w, 1, w, n)


@compiled
def _product(
    C: Buffer[float],
    S: Buffer[float],
    s: int,
    A: Buffer[float],
    a: int,
    B: Buffer[float],
    b: int,
    rows: int,
    columns: int,
    depth: int,
) -> None:
    """C = S + Aᵀ·B, where s, a and b are the distances between rows. Four sums at a time keep the adders busy."""
    for i in range(rows):
        for j in range(0, columns - 3, 4):
            c0 = S[i * s + j]
            c1, c2, c3 = S[i * s + j + 1], S[i * s + j + 2], S[i * s + j + 3]
            for d in range(depth):
                x = A[d * a + i]
                row = B[d * b + j :]
                c0, c1, c2, c3 = c0 + x * row[0], c1 + x * row[1], c2 + x * row[2], c3 + x * row[3]
            out = C[i * columns + j :]
            out[0], out[1], out[2], out[3] = c0, c1, c2, c3
        for j in range(columns - columns % 4, columns):
            c0 = S[i * s + j]
            for d in range(depth):
                c0 += A[d * a + i] * B[d * b + j]
            C[i * columns + j] = c0


@compiled
def _gradient(p: Pass, k: Buffer[float], i: int) -> float:
    """Q's, by control i, once the controls have changed by k."""
    w = p.n + p.m
    total = p.Q[w * w + p.n + i]
    for j in range(p.m):
        total += p.Q[(p.n + i) * w + p.n + j] * k[j]
    return total


@compiled
def _minimize_in_box(p: Pass, u: Buffer[float], k: Buffer[float]) -> bool:
    """The primal active-set method. It leaves `L` as the factor for the controls that end free."""
    m = p.m
    w = p.n + p.m
    for i in range(m):
        k[i] = 0.0
        slope = p.Q[w * w + p.n + i]
        p.is_free[i] = (u[i] > p.least[i] or slope < 0) and (u[i] < p.most[i] or slope > 0)
    for _ in range(_MOST_ACTIVE_SETS * m + 1):
        if not _factor(p):
            return False
        for i in range(m):
            p.newton[i] = -_gradient(p, k, i) if p.is_free[i] else 0.0
        _solve(p.L, m, p.newton, 1)
        share = 1.0
        changed = -1
        for i in range(m):
            room = max(p.most[i] - (u[i] + k[i]) if p.newton[i] > 0 else u[i] + k[i] - p.least[i], 0.0)
            if share * abs(p.newton[i]) > room:
                share = room / abs(p.newton[i])
                changed = i
        for i in range(m):
            k[i] += share * p.newton[i]
        if changed < 0:
            changed = _to_release(p, u, k)
        if changed < 0:
            return True
        p.is_free[changed] = not p.is_free[changed]
    return _factor(p)


@compiled
def _to_release(p: Pass, u: Buffer[float], k: Buffer[float]) -> int:
    """The control at a bound that pulls inwards the hardest, or −1."""
    hardest = 0.0
    chosen = -1
    for i in range(p.m):
        outward = (u[i] + k[i] - p.least[i]) - (p.most[i] - u[i] - k[i])  # Its sign says at which bound it is.
        pull = 0.0 if p.is_free[i] else _gradient(p, k, i) * math.copysign(1.0, outward)
        if pull > hardest:
            hardest = pull
            chosen = i
    return chosen


@compiled
def _factor(p: Pass) -> bool:
    """Finds Cholesky's factor, with the inverse of its diagonal.

    A control that is not free has a row of the identity.
    """
    m = p.m
    w = p.n + p.m
    L = p.L
    for i in range(m):
        for j in range(i + 1):
            given = p.Q[(p.n + i) * w + p.n + j] if p.is_free[i] and p.is_free[j] else 1.0 * (i == j)
            left = given
            for d in range(j):
                left -= L[i * m + d] * L[j * m + d]
            if j < i:
                L[i * m + j] = left * L[j * m + j]
            elif left > 1e-13 * abs(given):
                L[i * m + i] = 1 / left**0.5
            else:
                return False
    return True


@compiled
def _solve(L: Buffer[float], m: int, X: Buffer[float], columns: int) -> None:
    """X, (m, columns), becomes (L·Lᵀ)⁻¹·X."""
    for i in range(m):
        for j in range(columns):
            left = X[i * columns + j]
            for d in range(i):
                left -= L[i * m + d] * X[d * columns + j]
            X[i * columns + j] = left * L[i * m + i]
    for i in range(m - 1, -1, -1):
        for j in range(columns):
            left = X[i * columns + j]
            for d in range(i + 1, m):
                left -= L[d * m + i] * X[d * columns + j]
            X[i * columns + j] = left * L[i * m + i]
