"""Takes a simulation's images on request. It has memory of its own, so that asking changes no step."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from torsor.arguments import Array, Shape
from torsor.collision.broadphase.colliders import NONE
from torsor.compiler import Int32, Pool, Pose, get_threads
from torsor.compiler.lang.memory import span, table
from torsor.compiler.lang.values import packed
from torsor.compiler.runtime.threads import in_blocks
from torsor.errors import counted, quoted, warn
from torsor.geometry import HeightField
from torsor.geometry.colors import Color
from torsor.limits import MAX_IMAGE_BYTES
from torsor.model import Camera, Geometry
from torsor.model.embedded_meshes import PLACEHOLDER, baked
from torsor.model.scene import frame_of, full_name, link_names, links_among
from torsor.rendering.appearance import looks_of
from torsor.rendering.camera import axes_from, screen_at
from torsor.rendering.pieces import GAMMA, PieceMaker
from torsor.rendering.screen import new_screen
from torsor.rendering.shading import Light, new_setting, rgb_of
from torsor.simulation.build.memory_budget import require_memory
from torsor.simulation.build.workspace_allocation import new_workspace
from torsor.simulation.cameras.aiming import Aim, SimulatedMount
from torsor.simulation.cameras.world_images import Carrier, Images, Stage, render_images
from torsor.simulation.runner import Runner

_SKY = np.array([0.7, 0.81, 0.93])
_SUN = math.radians(-125), math.radians(52)  # Its azimuth and elevation.
_GRID = 0.5  # In metres, between the lines on a floor.
# An orthographic camera is a pinhole this many of its heights further back. Its rays spread by the inverse of that,
# and its depths are rounded to 2e-16 times that, so both errors are near 1e-8.
_SETBACK = 5e7
_PIXELS_AT_A_TIME = 2**16  # That a thread takes.
_SCREEN_BYTES = 24  # For a pixel of each thread's.


class Image(NamedTuple):
    """What a camera sees, row by row from the top. In a batch, all but `intrinsics` have the worlds' axis in front."""

    color: Array | None
    """(height, width, 3): red, green and blue as uint8, or `None` if it was not asked for."""
    depth: Array
    """(height, width): the distance along the camera's z in metres, or inf where nothing is seen."""
    segmentation: Array | None
    """(height, width): indices into `sim.link_names`, or −1 for nothing. `None` if it was not asked for."""
    intrinsics: Array
    """(3, 3): OpenCV's camera matrix. An orthographic camera's takes (x, y, 1) to a pixel."""
    pose: Array
    """(4, 4): the camera's pose in the world. It looks along its z, with x to the right and y down."""


class _Shot(NamedTuple):
    """A camera that is ready to take images of one size, on the heights of one moment."""

    camera: Camera
    scene: object
    aim: Aim
    stages: Pool[Stage]


class Renderer:
    def __init__(self, runner: Runner, batch: Shape) -> None:
        self._run = runner.run
        self._states = states = runner.states
        self._batch = batch
        self._cameras = {camera.name: camera for camera in states.layout.scene.cameras}
        self._maker = PieceMaker()
        self._shots: dict[str, _Shot] = {}
        self._workspaces = Pool(functools.partial(new_workspace, states))

    def render(self, name: str, size: Any, worlds: Any, *, color: bool, segmentation: bool) -> Image:
        states = self._states
        camera = self._cameras[full_name("camera", name, self._cameras, states.layout.entities)]
        camera = camera if size is None else camera.resized(size)
        chosen = states.chosen(worlds)
        chosen = np.arange(states.count, dtype=np.int64) if chosen is None else chosen.astype(np.int64)
        width, height = camera.size
        need = len(chosen) * (8 + 7 * color + 4 * segmentation) + min(get_threads(), len(chosen)) * _SCREEN_BYTES
        what = f'{counted(len(chosen), "image")} of {width:,} by {height:,} pixels from the camera "{camera.name}"'
        require_memory(what, need * width * height, MAX_IMAGE_BYTES, "Give a smaller size, or fewer worlds.")

        shot = self._shots.get(camera.name)
        if shot is None or shot.camera.size != camera.size or shot.scene is not states.layout.fields.scene:
            shot = self._shots[camera.name] = self._shot(camera)
        if color:
            self._maker.add_normals()
        X_WC = shot.aim.poses(chosen)
        depth = np.empty((len(chosen), height, width))
        links, pixels = (np.empty((len(chosen) * asked, height, width), np.int32) for asked in (segmentation, color))
        arrays = (chosen, int), (packed(X_WC), Pose), (depth, float), (links, Int32), (pixels, Int32)
        images = table(Images, [tuple(span(*each) if each[0].size else (0, 0) for each in arrays)])
        render_rows, address = render_images.native, images.ctypes.data  # It is compiled once, not by every thread.

        def render_block(rows: slice) -> None:
            work, stage = self._workspaces.take(), shot.stages.take()
            render_rows(
                self._run.address, work.address, stage.address, address, rows.start, min(rows.stop, len(chosen))
            )
            self._workspaces.give_back(work)
            shot.stages.give_back(stage)

        in_blocks(render_block, len(chosen), max(_PIXELS_AT_A_TIME // (width * height), 1))
        if camera.depth_range != Camera.depth_range:
            depth[(depth < camera.depth_range[0]) | (depth > camera.depth_range[1])] = math.inf
        rows = slice(None) if self._batch or len(chosen) != 1 else 0
        rgb = rgb_of(pixels)[rows] if color else None
        return Image(rgb, depth[rows], links[rows] if segmentation else None, camera.intrinsics, X_WC[rows])

    @functools.cached_property
    def _drawn(self) -> list[tuple[int, Geometry, Color]]:
        """Each shape with its link. Height fields come last, since the others may hide much of them."""
        layout = self._states.layout
        looks = enumerate(looks_of(baked(layout.scene)))
        drawn = [(link, geometry, color) for link, look in looks for geometry, color in look.visuals]
        if lost := {layout.arrangement.names[link]: None for link, g, _ in drawn if g.shape is PLACEHOLDER}:
            warn(f"Cameras see a small cube for each mesh that could not be read, on {quoted(lost)}.")
        return sorted(drawn, key=lambda each: isinstance(each[1].shape, HeightField))

    def _shot(self, camera: Camera) -> _Shot:
        """A camera sees out of the shapes of the thing that it is on, and through nothing else."""
        layout = self._states.layout
        names = list(layout.arrangement.index)
        hidden = set(links_among(layout.things, camera.exclude))
        own = set() if camera.on is None else set(link_names(frame_of(layout.things, camera.on)[0]))
        drawn = [each for each in self._drawn if names[each[0]] not in hidden]
        shapes = [layout.fields.shape_now(names[link], geometry.shape) for link, geometry, _ in drawn]
        pieces, geoms = self._maker.pieces(shapes, [color for _, _, color in drawn])
        pieces["opacity"], pieces["is_one_sided"] = 1.0, [names[link] in own for link, _, _ in drawn]
        mounts = [entity.mount(link) for entity in layout.entities.values() for link in entity.links]
        carriers = table(Carrier, [(k, mounts[k].frame, packed(mounts[k].X_FL @ g.pose)) for k, g, _ in drawn])

        def light(azimuth: float, elevation: float) -> Light:
            return Light(screen=screen_at(np.zeros(3), axes_from(azimuth, elevation), 1.0, (0, 0), 1.0))

        lights = {"sun": light(*_SUN), "sky": light(0.0, math.pi / 2)}
        setting = new_setting(**lights, background=_SKY**GAMMA, spacing=_GRID, reach=math.inf)

        def new_stage() -> Stage:
            setback = _SETBACK * camera.extent * camera.is_orthographic
            screen = new_screen(np.eye(4), camera.intrinsics, camera.size, camera.near, camera.far, setback)
            stage = Stage(screen=screen, pieces=pieces.copy(), carriers=carriers, setting=setting)
            stage["has_movers"], stage.pointees["geoms"] = (carriers["frame"] != NONE).any(), geoms
            return stage

        aim = Aim(camera, lambda frame: SimulatedMount(self._states, frame))
        return _Shot(camera, layout.fields.scene, aim, Pool(new_stage))
