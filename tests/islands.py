"""Random problems for the solvers, with dense matrices to judge their answers by."""

import numpy as np

from torsor.compiler import Int32, Mat, Vec, zeros
from torsor.compiler.lang.memory import table
from torsor.solver.block_lu import SOUND, BlockMatrix, factor
from torsor.solver.rows import BOUNDED, CONE, TOLERANCE, JacobianBlock, Row, Span, System


def block_matrix(A, columns):
    """A dense matrix as blocks. `columns` has, for each triple, the earlier ones that it is joined to."""
    blocks = A.reshape(len(columns), 3, len(columns), 3)
    entries = [(k, j) for k, run in enumerate(columns) for j in run]

    def mats(pairs):
        return np.array([blocks[i, :, j].T for i, j in pairs]).reshape(-1, 3, 3)

    return BlockMatrix(
        starts=np.cumsum([0, *map(len, columns)], dtype=np.int32),
        columns=table(Int32, [j for _, j in entries]),
        diagonal=mats((k, k) for k in range(len(columns))),
        lower=mats(entries),
        upper=mats((j, k) for k, j in entries),
    )


class Island:
    """Bodies of two triples each, and rows on them. M·(v − v_free) = Jᵀλ, and u = J·v + b + compliance·λ."""

    def __init__(self, M, v_free, J, laws, b, friction=0.5, compliance=0.0):
        self.M, self.v_free, self.J, triples = M, v_free, J, len(M) // 3
        self.rows = rows = zeros(Row, len(laws))
        rows["law"], rows["b"], rows["friction"], rows["compliance"] = laws, b, friction, (compliance, 0, 0)
        rows["is_there"], rows["spring"] = True, 1.0
        is_cone = (rows["law"] == CONE)[:, None]
        rows["low"], rows["high"] = np.where(is_cone, (0, -np.inf, -np.inf), -0.3), np.where(is_cone, np.inf, 0.4)
        blocks = []
        for row, own in zip(rows, J.reshape(len(laws), 3, triples, 3), strict=True):
            used = [(k, own[:, k].T) for k in range(triples) if own[:, k].any()]
            row["blocks"] = len(blocks), len(blocks) + len(used)
            blocks += used

        columns, room = [[k - 1] * (k % 2) for k in range(triples)], 4 * triples * (triples + len(laws))
        members = [(k, k + 2) for k in range(0, triples, 2)]
        self.system = System(
            mass=block_matrix(M, columns),
            factors=block_matrix(M, columns),
            inverse_mass_diagonal=1 / np.diag(M),
            owners=table(Span, [member for member in members for _ in range(2)]),
            v_free=v_free.copy(),
            members=table(Span, members),
            rows=rows,
            blocks=table(JacobianBlock, blocks),
            tolerance=TOLERANCE,
            member_count=len(members),
            row_count=len(laws),
            block_count=len(blocks),
            matrix=BlockMatrix(
                starts=zeros(Int32, triples + 1),
                columns=zeros(Int32, room),
                **{name: zeros(Mat, room) for name in ("diagonal", "lower", "upper")},
            ),
            local=zeros(Int32, triples),
            links=zeros(Int32, 4 * triples),
            responses=zeros(JacobianBlock, room),
            **{name: zeros(Vec, triples) for name in ("v", "step", "scales", "heading")},
        )
        assert factor(self.system["factors"], 0, triples, self.system["inverse_mass_diagonal"]) == SOUND

    @property
    def v(self):
        return self.system["v"].ravel()

    def momentum_error(self):
        return np.abs(self.M @ (self.v - self.v_free) - self.J.T @ self.rows["impulse"].ravel()).max()

    def law_error(self):
        """How far the rows are from Signorini's and Coulomb's laws, or from those of their bounds."""
        errors = []
        for row, Jv in zip(self.rows, (self.J @ self.v).reshape(-1, 3), strict=True):
            impulse = row["impulse"]
            u = Jv + row["b"] + row["compliance"] * impulse
            if row["law"] == BOUNDED:
                errors += [*(row["low"] - impulse), *(impulse - row["high"])]
                errors += [*np.minimum(u, impulse - row["low"]), *np.minimum(-u, row["high"] - impulse)]
                continue
            radius, slip = row["friction"] * impulse[0], np.linalg.norm(u[1:])
            errors += [abs(min(impulse[0], u[0])), np.linalg.norm(impulse[1:]) - radius]
            errors.append(min(slip, np.linalg.norm(impulse[1:] + radius * u[1:] / (slip or 1))))
        return max(errors)


def random_island(seed):
    """A chain of up to four bodies. Each has a contact with the one before it, and a bounded row."""
    rng = np.random.default_rng(seed)
    n = 6 * int(rng.integers(1, 5))
    M, J = np.zeros((n, n)), np.zeros((n, n))
    for k in range(0, n, 6):
        root = rng.normal(size=(6, 6))
        M[k : k + 6, k : k + 6] = root @ root.T / 6 + np.eye(6)
        J[k : k + 3, max(k - 6, 0) : k + 6] = rng.normal(size=(3, min(k + 6, 12)))
        J[k + 3 : k + 6, k : k + 3] = np.eye(3)
    laws = [CONE, BOUNDED] * (n // 6)
    return Island(M, rng.normal(size=n), J, laws, 0.3 * rng.normal(size=(len(laws), 3)), rng.uniform(0.1, 0.8))


def sliding_block(speed, friction, supports=1):
    """A kilogram that lands at 1 m/s while it moves along (3, 4)/5, on so many copies of one contact."""
    J = np.tile(np.eye(3, 6), (supports, 1))
    return Island(np.eye(6), np.array([-1, 0.6 * speed, 0.8 * speed, 0, 0, 0]), J, [CONE] * supports, 0.0, friction)
