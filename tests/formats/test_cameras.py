"""Cameras in MJCF, against MuJoCo's poses, frustums and rays, and in SDF. Each is written back or reported."""

import numpy as np
import pytest

import torsor as ts
from tests.cameras import rays_of
from tests.compare import close

SCENE = """
<mujoco>
  <default><default class="wide"><camera fovy="100" resolution="40 30"/></default></default>
  <asset>
    <hfield name="hills" nrow="4" ncol="5" size="1 1.5 0.4 0.1" elevation="0 1 3 2 0 4 2 0 1 5 3 3 1 0 2 0 5 2 4 1"/>
    <mesh name="wedge" vertex="0 0 0 .4 0 0 0 .3 0 0 0 .3 .3 .3 .3"/>
  </asset>
  <worldbody>
    <geom type="plane" size="0 0 1" pos="0 0 -0.001"/>
    <body name="hills" pos="-1.5 0 0"><geom type="hfield" hfield="hills"/></body>
    <camera name="fixed" pos="-1.2 0.3 2" xyaxes="0 -1 0 .8 0 .6" resolution="64 48" fovy="80"/>
    <camera name="aimed" pos="2 2 1" mode="targetbody" target="hand" class="wide"/>
    <camera name="weighed" pos="2 -2 1" mode="targetbodycom" target="base" class="wide"/>
    <camera name="flat" projection="orthographic" pos="-2 -2 2" xyaxes="1 -1 0 1 1 2" fovy="3" resolution="40 30"/>
    <body name="base" pos="0 0 1" euler="10 20 30" childclass="wide">
      <freejoint/><geom type="box" size=".2 .1 .05"/>
      <camera name="chase" pos="0 -1.5 .5" xyaxes="1 0 0 0 .3 1" mode="track"/>
      <camera name="center" pos="0 -1.5 .5" xyaxes="1 0 0 0 .3 1" mode="trackcom"/>
      <body name="hand" pos=".5 0 0">
        <joint axis="0 1 0"/><geom type="capsule" size=".05" fromto="0 0 0 .3 0 0"/>
        <frame pos=".1 .4 .3" euler="-40 0 0">
          <camera name="lens" resolution="50 20" sensorsize=".01 .005" focal=".006 .005" principal=".001 -.0005"/>
        </frame>
      </body>
    </body>
    <body name="egg" pos=".6 .5 .5"><freejoint/><geom type="ellipsoid" size=".1 .2 .3"/>
      <camera pos="0 0 1" class="wide"/></body>
    <body name="can" pos="0 .8 .3" euler="50 0 0"><geom type="cylinder" size=".2 .2"/></body>
    <body name="wedge" pos=".3 -.9 .1"><geom type="mesh" mesh="wedge"/></body>
  </worldbody>
</mujoco>
"""
NAMES = ["fixed", "aimed", "weighed", None, "chase", "center", "lens", "egg_camera"]
SDF = """
<sdf version="1.9"><world name="w">
  <model name="wall"><static>true</static><pose>3.5 0 0 0 0 0</pose><link name="l">
    <visual name="v"><pose>0 1 1 0 0 0</pose><geometry><box><size>1 2 2</size></box></geometry></visual>
  </link></model>
  <model name="rig"><static>true</static><link name="l"><pose>0.5 0 0 0 0 0</pose>
    <sensor name="depth" type="depth_camera"><pose>0.5 0 0 0 0 0</pose><camera>
      <horizontal_fov>1.2</horizontal_fov><image><width>40</width><height>20</height></image>
      <clip><near>0.2</near><far>9</far></clip><noise><type>gaussian</type><stddev>0.1</stddev></noise>
    </camera></sensor>
    <sensor name="stereo" type="multicamera">
      <camera name="left"><pose>0 0.1 0 0 0 0</pose></camera>
      <camera name="right">
        <lens><intrinsics><fx>200</fx><fy>210</fy><cx>150</cx><cy>125</cy></intrinsics></lens></camera>
    </sensor>
    <sensor name="broken" type="camera"><camera><image><width>0</width></image></camera></sensor>
  </link></model>
</world></sdf>
"""


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "scene.xml").write_text(SCENE)
    return tmp_path / "scene.xml"


def frustum(mujoco, model, data, k):
    """The left, right, bottom and top of a camera's view, at a depth of 1."""
    view, camera = mujoco.MjvScene(model, 100), mujoco.MjvCamera()
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, k
    mujoco.mjv_updateCamera(model, data, camera, view)
    eye = view.camera[0]
    half = eye.frustum_width or eye.frustum_top * np.divide(*model.cam_resolution[k])
    sides = eye.frustum_center - half, eye.frustum_center + half, eye.frustum_bottom, eye.frustum_top
    return np.array(sides) / eye.frustum_near


@pytest.mark.parametrize("is_whole", [False, True], ids=["scene", "robot"])
def test_mjcf_cameras_move_as_mujocos_do_and_see_what_its_rays_do(scene, is_whole):
    mujoco = pytest.importorskip("mujoco")
    model = mujoco.MjModel.from_xml_path(str(scene))
    data = mujoco.MjData(model)
    mujoco.mj_integratePos(model, data.qpos, np.random.default_rng(0).normal(size=model.nv), 0.2)
    mujoco.mj_forward(model, data)
    world = ts.World() if is_whole else ts.World.load(scene)
    if is_whole:
        world.add_robot("all", ts.load(scene), q=ts.load(scene).neutral())
    sim = ts.Simulation(world)
    for name, q in ({"all": data.qpos} if is_whole else {"base": data.qpos[:8], "egg": data.qpos[8:]}).items():
        sim[name].q = q
    bodies = [name.rpartition("::")[2] for name in sim.link_names]
    bodies = np.array([*(max(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name), 0) for name in bodies), -1])
    seen = set()
    for k, name in enumerate(NAMES):
        if name is None:
            continue
        image = sim.render(name)
        close(image.pose, ts.pose(data.cam_xpos[k], data.cam_xmat[k].reshape(3, 3) * (1, -1, -1)), 1e-9, err_msg=name)
        height, width = image.depth.shape
        assert (width, height) == tuple(model.cam_resolution[k])
        corners = np.linalg.inv(image.intrinsics) @ [[-0.5, width - 0.5], [height - 0.5, -0.5], [1, 1]]
        close([*corners[0], *-corners[1]], frustum(mujoco, model, data, k), 1e-6, err_msg=name)
        _, ways = rays_of(image)
        lengths = np.linalg.norm(ways, axis=-1, keepdims=True)
        geoms, distances = np.zeros((width * height, 1), np.int32), np.zeros(width * height)
        for r, way in enumerate((ways / lengths).reshape(-1, 3)):
            distances[r] = mujoco.mj_ray(model, data, data.cam_xpos[k], way, None, 1, -1, geoms[r])
        close(image.depth.ravel(), np.where(distances < 0, np.inf, distances) / lengths.ravel(), 1e-6, err_msg=name)
        assert np.array_equal(bodies[image.segmentation].ravel(), np.append(model.geom_bodyid, -1)[geoms.ravel()])
        seen |= set(geoms.flat)
    assert seen == set(range(-1, model.ngeom))


def test_an_orthographic_camera_has_mujocos_view_and_sees_what_parallel_rays_do(scene):
    mujoco = pytest.importorskip("mujoco")
    model = mujoco.MjModel.from_xml_path(str(scene))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    view, camera = mujoco.MjvScene(model, 100), mujoco.MjvCamera()
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 3
    mujoco.mjv_updateCamera(model, data, camera, view)
    sim = ts.Simulation(ts.World.load(scene))
    image = sim.render("flat")
    close((np.linalg.inv(image.intrinsics) @ [0, -0.5, 1])[1], -view.camera[0].frustum_top, 1e-6)
    close(image.pose[:3, 3], data.cam_xpos[3], 1e-12)
    eye, across = rays_of(image)
    ahead, geom = image.pose[:3, 2].copy(), np.zeros(1, np.int32)
    starts = (eye + across - ahead).reshape(-1, 3)
    distances = np.array([mujoco.mj_ray(model, data, start, ahead, None, 1, -1, geom) for start in starts])
    close(image.depth.ravel(), np.where(distances < 0, np.inf, distances), 1e-6)
    assert np.array_equal(image.segmentation.ravel(), sim.ray_hits(starts, ahead).id)
    assert len(np.unique(image.segmentation)) > 6


def test_sdf_cameras_look_along_x_with_z_up(tmp_path):
    (tmp_path / "rig.sdf").write_text(SDF)
    world = ts.World.load(tmp_path / "rig.sdf")
    assert world.camera_names == ("rig::depth", "rig::stereo_left", "rig::stereo_right")
    assert [f.severity for f in world.report if "broken" in f.message or "distortion" in f.message] == [
        "info",
        "warning",
    ]
    sim = ts.Simulation(world)
    image = sim.render("depth")
    expected = np.full((20, 40), np.inf)
    expected[:10, :20] = 2.0  # The wall is up and to the left.
    close(image.depth, expected, 1e-12)
    close(np.diagonal(image.intrinsics)[:2], 20 / np.tan(0.6))
    close(sim.render("stereo_left").pose[:3, 3], (0.5, 0.1, 0), 1e-12)
    close(sim.render("stereo_right").intrinsics, [[200, 0, 149.5], [0, 210, 124.5], [0, 0, 1]])


def test_sdf_cameras_are_placed_in_named_frames_and_measure_only_the_depths_of_their_own_clip(tmp_path):
    def sensor(name, own="", inner="", kind="rgbd_camera"):
        lens = "<image><width>3</width><height>1</height></image><horizontal_fov>0.2</horizontal_fov>"
        return f'<sensor name="{name}" type="{kind}">{own}<camera>{lens}{inner}</camera></sensor>'

    ahead = '<pose relative_to="mount">0.5 0 0 0 0 0</pose>'
    clips = {"near": "<near>2.1</near>", "far": "<far>1.9</far>", "both": "<near>1.9</near><far>2.1</far>"}
    clips = {name: f"<depth_camera><clip>{clip}</clip></depth_camera>" for name, clip in clips.items()}
    (tmp_path / "rig.sdf").write_text(
        f"""<sdf version="1.9"><model name="rig"><static>true</static>
        <frame name="mount"><pose degrees="true">1 0 0 0 0 90</pose></frame>
        <link name="wall"><pose>0 3 0 0 0 0</pose>
          <visual name="v"><geometry><box><size>9 1 9</size></box></geometry></visual></link>
        <link name="l"><pose>4 5 6 1 2 3</pose>
          {sensor("sensor", ahead)}{sensor("camera", "<pose>7 8 9 3 2 1</pose>", ahead)}
          {"".join(sensor(name, ahead, clip) for name, clip in clips.items())}
          {sensor("plain", ahead, clips["far"], "camera")}
          {sensor("rectified", ahead, "<lens><projection><p_fx>7</p_fx></projection></lens>")}
        </link></model></sdf>"""
    )
    ts.load(tmp_path / "rig.sdf").save(tmp_path / "copy.sdf")
    for file in ("rig.sdf", "copy.sdf"):
        sim = ts.Simulation(ts.World.load(tmp_path / file))
        for name in ("sensor", "camera", *clips, "plain"):
            image = sim.render(name)
            close(image.pose[:3, 2:], [[0, 1], [1, 0.5], [0, 0]], 1e-12)
            close(image.depth, np.full((1, 3), np.inf if name in ("near", "far") else 2.0), 1e-12)
            assert (image.segmentation >= 0).all()
        close(np.diagonal(sim.render("rectified").intrinsics), [7, 1.5 / np.tan(0.1), 1])


@pytest.mark.parametrize("suffix", [".xml", ".sdf", ".urdf"])
def test_cameras_are_written_back_or_reported(scene, suffix):
    robot = ts.load(scene)
    report = robot.save(scene.with_name("copy" + suffix))
    ours, theirs = robot.model.cameras, {c.name: c for c in ts.load(scene.with_name("copy" + suffix)).model.cameras}
    lost = " ".join(finding.message for finding in report if "camera" in finding.message)
    assert len(ours) == 8
    for camera in ours:
        is_gone = suffix != ".xml" and camera.is_orthographic
        assert (f'"{camera.name}"' in lost) == (is_gone or (suffix != ".xml" and camera.mode != "fixed"))
        if not is_gone:
            copy = theirs[camera.name]
            assert (copy.size, copy.near, copy.is_orthographic) == (camera.size, camera.near, camera.is_orthographic)
            assert suffix != ".xml" or (copy.on, copy.mode, copy.target) == (camera.on, camera.mode, camera.target)
            close(copy.pose, camera.pose, 1e-12)
            close(copy.intrinsics, camera.intrinsics, 1e-9)


def test_a_camera_follows_its_model_into_an_attachment_and_a_replica(tmp_path):
    body = '<body name="b"><joint/><geom size=".1"/><camera name="c" pos="0 0 1" mode="targetbody" target="b"/></body>'
    (tmp_path / "two.xml").write_text(
        f'<mujoco><worldbody><replicate count="2" offset="1 0 0">{body}</replicate></worldbody></mujoco>'
    )
    joined = ts.load(ts.demos.ARM).attach(ts.load(tmp_path / "two.xml"), "tool", prefix="eye_")
    assert [(c.name, c.on, c.target) for c in joined.model.cameras] == [
        (f"eye_c{k}", f"eye_b{k}", f"eye_b{k}") for k in range(2)
    ]
