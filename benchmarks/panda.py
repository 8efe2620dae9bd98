"""The Panda with the same convex shapes and the same pairs of them, in Torsor and in Pinocchio."""

import dataclasses

import coal
import pinocchio

import torsor as ts
from benchmarks.robots import FOLDER
from torsor.geometry.hulls import convex_hull
from torsor.inertia.meshes import loaded

PANDA, SRDF = FOLDER / "panda_description/urdf/panda.urdf", FOLDER / "panda_description/srdf/panda.srdf"


def convex_panda() -> ts.Robot:
    def convex(geometry):
        is_mesh = isinstance(geometry.shape, ts.Mesh)
        return dataclasses.replace(geometry, shape=convex_hull(loaded(geometry.shape, []))) if is_mesh else geometry

    model = ts.load(PANDA, mimic=False).model
    links = tuple(dataclasses.replace(link, collisions=tuple(map(convex, link.collisions))) for link in model.links)
    return ts.Robot(dataclasses.replace(model, links=links))


def convex_in_coal(hull: ts.TriangleMesh) -> coal.Convex:
    points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    points.extend(hull.vertices.copy())
    triangles.extend(coal.Triangle(*row) for row in hull.triangles.tolist())
    return coal.Convex(points, triangles)


def pinocchio_panda() -> tuple[pinocchio.Model, pinocchio.GeometryModel]:
    model = pinocchio.buildModelFromUrdf(str(PANDA))
    shapes = pinocchio.buildGeomFromUrdf(model, str(PANDA), pinocchio.COLLISION, package_dirs=str(FOLDER.parents[1]))
    links = {link.name: link for link in convex_panda().model.links}
    for shape in shapes.geometryObjects:
        link, _, number = shape.name.rpartition("_")
        if isinstance(hull := links[link].collisions[int(number)].shape, ts.TriangleMesh):
            shape.geometry = convex_in_coal(hull)
    shapes.addAllCollisionPairs()
    pinocchio.removeCollisionPairs(model, shapes, str(SRDF))
    return model, shapes
