"""The kernels, sphere trees and scratch memory of a robot's searches, which all of its scenes share."""

import functools
from typing import NamedTuple

import numpy as np

from torsor.collision.queries.checker import Checker, contents_of
from torsor.collision.queries.sphere_trees import Ball, SphereTrees, sphere_trees
from torsor.collision.queries.swept_margins import Allowance
from torsor.collision.queries.swept_shapes import Motion, SweptQuery
from torsor.collision.queries.swept_spheres import NearPair, Proximity
from torsor.compiler import CompiledKernel, Pool, zeros
from torsor.dynamics.tree import Tree
from torsor.planning.paths.kernels import gaps_kernel, motions_kernel
from torsor.planning.paths.motion_bounds import MotionBounds, motion_bounds
from torsor.planning.paths.rrt_connect import Search, new_search
from torsor.planning.paths.subdivision import MOST_CELLS, BodyPair, EdgeCheck, Task
from torsor.robot import Robot, kernels_of


class Workspace(NamedTuple):
    check: EdgeCheck
    search: Search
    bounds: MotionBounds  # With no constraints.
    trees: SphereTrees


def workspaces_of(checker: Checker) -> Pool[Workspace]:
    robot = checker.robot
    return _pool(robot, sphere_trees(contents_of(checker).arrangement, len(kernels_of(robot).tree.bodies)))


@functools.lru_cache(maxsize=16)
def _pool(robot: Robot, trees: SphereTrees) -> Pool[Workspace]:
    tree = kernels_of(robot).tree
    return Pool(functools.partial(_new_workspace, tree, trees, motions_kernel(tree), gaps_kernel(len(tree.bodies))))


def _new_workspace(tree: Tree, trees: SphereTrees, motions: CompiledKernel, gaps: CompiledKernel) -> Workspace:
    nq, bodies, links = tree.nq, len(tree.bodies), len(trees.roots)
    check = EdgeCheck(
        proximity=Proximity(nodes=trees.nodes, hulls=trees.hulls, sweep=SweptQuery(), near=zeros(NearPair, 64)),
        margins=zeros(Allowance, 2),
        low=np.zeros(nq),
        high=np.zeros(nq),
        roots=trees.roots,
        starts=trees.starts,
        pairs=zeros(BodyPair, min(bodies, links) ** 2 // 2),
        link_pairs=zeros(int, links**2),
        tasks=zeros(Task, 0),
        find_motions=motions,
        find_gaps=gaps,
        pads=np.zeros(bodies),
        q=np.zeros(MOST_CELLS * nq),
        rates=np.zeros(MOST_CELLS * nq),
        own=np.tile(trees.balls, MOST_CELLS),
        motions=zeros(Motion, MOST_CELLS * bodies),
        balls=zeros(Ball, MOST_CELLS * bodies),
        gaps=np.zeros(MOST_CELLS * bodies),
        line=np.zeros(4 * nq),
        gradient=np.zeros(nq),
    )
    return Workspace(check, new_search(check, nq), motion_bounds(tree, trees.balls, range(bodies)), trees)
