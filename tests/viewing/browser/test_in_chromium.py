"""The pages in a real browser, with no network."""

import asyncio
import contextlib
import io
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import torsor as ts
from tests.viewing.models import ODD_NAMES, legged, odd_robot, sled_world
from tests.worlds import floor

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(
    CHROMIUM is None, reason="There is no Chromium on the PATH. Install the package chromium."
)

PATIENCE = 45  # Seconds. Without a graphics card, a busy machine takes several for a frame.
AT_A_DRAG = "Unable to preventDefault inside passive"  # Chromium says this of viser's own handler, which still works.
RED, GREEN, BLUE, YELLOW, MAGENTA, BLACK = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 0, 0)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    flags = [
        "--enable-unsafe-swiftshader",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    """It must end with no error in its console, and have asked for nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 760, "height": 420}), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    page.on("request", lambda request: None if request.url.startswith(local) else faults.append(request.url))
    yield page
    seen = [fault for fault in faults if not fault.startswith(AT_A_DRAG)]
    page.close()
    assert seen == []


def visit(page, url, resolution=0.4):
    page.goto(url + f"?fixedDpr={resolution}")  # Fewer pixels to draw.
    page.add_style_tag(content=".mantine-Notifications-root {display: none} * {transition: none !important}")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Picture:
    """The scene as it is now. Taking one costs a frame, so all that can be is asked of the same."""

    def __init__(self, page, within="canvas"):
        self.page = page
        box = page.locator(within).first.bounding_box()
        self.corner = np.array([[box["x"]], [box["y"]]])
        self.pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)

    def places(self, color, margin=45):
        """The x and the y of each pixel that has this colour."""
        on = np.array(color, bool)
        lit = self.pixels[..., on].min(axis=-1) if on.any() else 120
        return self.corner + np.nonzero(lit > self.pixels[..., ~on].max(axis=-1) + margin)[::-1]

    def has(self, *colors, margin=45):
        return all(self.places(color, margin).shape[1] > 30 for color in colors)

    def extent(self, color, margin=45):
        """The least and the greatest x, and then y."""
        found = self.places(color, margin)
        return np.column_stack([found.min(axis=1), found.max(axis=1)])

    def has_whole(self, *colors):
        """Whether they are there, and neither reach the picture's edge nor border on something that covers it."""
        if not self.has(*colors):
            return False
        spans = [(self.extent(color) + np.array([-2, 2])).tolist() for color in colors]
        corners = [[x, y] for xs, ys in spans for x in xs for y in ys]
        return self.page.evaluate(
            "all => all.every(p => document.elementFromPoint(...p)?.tagName == 'CANVAS')", corners
        )


def picture_when(page, condition):
    return until(lambda: condition(picture := Picture(page)) and picture)


def spot(page, color, within="canvas"):
    """The middle of what has this colour in the scene, or `None`."""
    picture = Picture(page, within)
    return tuple(picture.places(color).mean(axis=1)) if picture.has(color) else None


def has_moved(page, color, start):
    now = spot(page, color)
    return now is not None and np.hypot(*np.subtract(now, start)) > 20


def press(page, label):
    page.get_by_label(label, exact=True).dispatch_event("click")
    time.sleep(0.1)  # Of the changes that follow one at once, viser's page sends only the last.


def choose(page, label, name):
    """The list may be hidden, as when the panel has scrolled it out of sight."""
    page.get_by_label(label).first.dispatch_event("click")
    page.get_by_role("option", name=name, include_hidden=True).dispatch_event("click")


def seek(page, share, duration):
    """Holds the timeline at that share of its length, until it has followed."""
    track, thumb = page.locator(".mantine-Slider-track"), page.get_by_role("slider", include_hidden=True)
    box = track.bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    until(lambda: abs(float(thumb.get_attribute("aria-valuenow")) / duration - share) < 0.02)
    page.mouse.up()


def test_a_slider_moves_the_picture_and_odd_names_stay_text(page, tmp_path):
    with ts.view(ts.load(odd_robot(tmp_path)), port=0) as viewer:
        visit(page, viewer.url)
        start = until(lambda: spot(page, RED))
        assert spot(page, MAGENTA)  # The placeholder.
        page.get_by_role("slider").first.press("Home")
        until(lambda: has_moved(page, RED, start))

        layers = {"Collision shapes": "collisions", "Frames": "frames", "Names": "names", "Centres of mass": "centers"}
        for label, layer in layers.items():
            press(page, label)
            until(lambda layer=layer: layer in viewer._stage._shown)
        choose(page, "Inertia", "ellipsoid")
        until(lambda: "ellipsoid" in viewer._stage._shown)
        assert viewer._stage._layers["ellipsoid"][-1].texts == [f"(!) {ODD_NAMES[0]}"]
        assert viewer._stage._layers["names"][0].texts == ["world", *ODD_NAMES]
        until(lambda: ODD_NAMES[0] in page.locator("#torsor-names text").all_text_contents())
        text = page.locator("body").text_content()
        assert f'link "{ODD_NAMES[0]}": no body has' in text
        assert 'the mesh "gone.stl" was not found' in text
        assert page.get_by_role("slider").count() == 2
        assert page.evaluate("window.hacked") is None


def test_the_whole_robot_stays_in_sight_with_its_names_apart(page, tmp_path):
    """Its red leg slides down through the guide floor, and has a collision shape within it."""
    with ts.view(ts.load(legged(tmp_path)), port=0) as viewer:
        visit(page, viewer.url)
        top = picture_when(page, lambda now: now.has(RED)).extent(RED)[1, 0]
        assert page.title() == "legged - Torsor"
        box = page.locator(".mantine-NumberInput-input")
        box.fill("5")
        box.press("Enter")
        until(lambda: box.input_value() == "0.1")
        whole = picture_when(page, lambda now: now.extent(RED)[1, 0] > top + 10).extent(RED)

        for label in ("See through", "Collision shapes", "Names"):
            press(page, label)
        clear = picture_when(page, lambda now: now.has(GREEN, margin=15) and not now.has(BLUE, margin=150))
        assert np.abs(clear.extent(RED, margin=15) - whole).max() < 6
        names = page.locator("#torsor-names text")
        until(lambda: names.count() == len(viewer._stage.scenery.links))
        boxes = np.array(names.evaluate_all("all => all.map(e => e.getBBox()).map(b => [b.x, b.y, b.width, b.height])"))
        low, high = boxes[:, :2] + 0.5, boxes[:, :2] + boxes[:, 2:] - 0.5
        assert np.array_equal(((low[:, None] < high) & (high[:, None] > low)).all(axis=-1), np.eye(len(boxes)))

        press(page, "See through")
        for width in (600, 360):  # The panel is beside the scene, and then under it.
            page.set_viewport_size({"width": width, "height": 420})
            picture_when(page, lambda now: now.has_whole(BLUE, RED))


def test_a_served_recording_has_a_timeline(page, tmp_path):
    ts.Simulation(ts.World.load(odd_robot(tmp_path))).rollout(steps=1500).save(tmp_path / "run.npz")
    run = ts.Recording.load(tmp_path / "run.npz")
    run["odd"].q[:, 0] = np.linspace(-1.5, 1.5, len(run))
    with ts.view(run, port=0) as viewer:
        visit(page, viewer.url)
        until(lambda: spot(page, RED))
        seek(page, 0.97, 1.5)
        low = until(lambda: (found := spot(page, RED)) and found[1] > 200 and found)
        seek(page, 0.03, 1.5)
        until(lambda: has_moved(page, RED, low))
        page.get_by_role("slider", include_hidden=True).press("End")
        until(lambda: viewer._row == 1500)
        page.get_by_text("record with contacts=True").wait_for(state="attached")
        assert page.evaluate("window.hacked") is None


def test_a_replay_follows_its_robot_to_the_very_end_with_all_that_is_drawn(page, tmp_path):
    world = sled_world()
    world.add_body("cloud", ts.PointCloud(np.mgrid[0:1, -4:5, 0:5].T / 50, 0.01), static=True, position=(-0.4, 0, 0))
    ts.Simulation(world).rollout(steps=1234, contacts=True).save(tmp_path / "run.npz")
    path = [[x, -0.25, 0.02, 1, 0, 0, 0] for x in (-0.2, 0.2)]
    replay = ts.replay(ts.Recording.load(tmp_path / "run.npz"), paths={"mast": path}, title=ODD_NAMES[0])
    replay.save(tmp_path / "replay.html")
    page.context.set_offline(True)
    visit(page, (tmp_path / "replay.html").as_uri(), resolution=1)
    timeline, clock = page.get_by_label("Timeline"), page.get_by_label("Time (s)")
    timeline.press("Home")
    assert clock.input_value() == "0.000"
    picture_when(page, lambda now: now.has(YELLOW, RED, MAGENTA, GREEN, BLUE, BLACK))
    assert (page.title(), page.evaluate("window.hacked")) == (f"{ODD_NAMES[0]} - Torsor", None)

    box = timeline.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(759, box["y"])
    page.mouse.up()
    picture_when(page, lambda now: now.has_whole(YELLOW, RED, MAGENTA) and not now.has(GREEN))
    assert (clock.input_value(), timeline.input_value()) == ("1.234", str(replay.frames - 1))
    page.get_by_role("button", name="Frame all").dispatch_event("click")
    picture_when(page, lambda now: now.has_whole(BLUE, YELLOW))


@pytest.mark.parametrize("is_served", [False, True], ids=["replay", "viewer"])
def test_a_notebooks_cell_shows_the_scene(page, tmp_path, is_served):
    """A kernel runs its cells inside an event loop, and its page takes in what `_repr_html_` gives."""
    robot = ts.load(odd_robot(tmp_path))

    async def cell():
        return ts.view(robot, port=0) if is_served else ts.replay(robot)

    with ThreadPoolExecutor() as kernel:  # Playwright has this thread's loop.
        shown = kernel.submit(asyncio.run, cell()).result()
    with shown if is_served else contextlib.nullcontext():
        (tmp_path / "notebook.html").write_text(f"<meta charset='utf-8'>{shown._repr_html_()}", encoding="utf-8")
        page.goto((tmp_path / "notebook.html").as_uri())
        until(lambda: spot(page, RED, within="iframe"))
        assert [frame.evaluate("window.hacked") for frame in page.frames] == [None, None]


def test_a_live_simulation_is_stepped_dragged_reset_pushed_and_followed(page):
    world = floor()
    world.add_body("cube", ts.Box((0.2, 0.2, 0.2)), mass=1, position=(0, 0, 0.1))
    sim = ts.Simulation(world)
    with ts.view(sim, port=0) as viewer:
        viewer.paused = True
        physics = threading.Thread(target=viewer.run)
        physics.start()

        def shown():
            now = viewer._latest[0]
            return now.t[0], now["cube"].q[0]

        def click(name):
            page.get_by_role("button", name=name, exact=True, include_hidden=True).dispatch_event("click")

        visit(page, viewer.url)
        start = picture_when(page, lambda now: now.has(BLUE))
        assert start.places(BLUE).size > 20 * start.places(RED).size  # Its contacts' marks do not hide it.
        x, y = start.places(BLUE).mean(axis=1)
        click("Step")
        until(lambda: page.locator("input:disabled").input_value() == "0.001")

        page.mouse.move(x, y)
        page.keyboard.down("Control")
        page.mouse.down()
        page.mouse.move(x, 0, steps=2)
        until(lambda: viewer._pushing._drag)
        viewer.paused = False
        until(lambda: shown()[1][2] > 0.115)
        viewer.paused = True
        page.mouse.up()
        page.keyboard.up("Control")
        until(lambda: viewer._pushing._drag is None)

        click("Reset")
        until(lambda: shown()[0] == 0)
        assert np.array_equal(shown()[1], [0, 0, 0.1, 1, 0, 0, 0])
        page.get_by_text("Push (or").dispatch_event("click")
        click("Push")
        until(lambda: viewer._pushing._shoves)
        click("Reset")
        until(lambda: not viewer._pushing._shoves)
        viewer._pushing._force.value = (0, 80, 0)  # It slides many times its size.
        click("Push")
        until(lambda: viewer._pushing._shoves)
        press(page, "Pause")
        until(lambda: shown()[1][1] > 2)
        viewer.paused = True
        until(lambda: page.evaluate("__viserMutable.camera.position.length()") > 1.2 and Picture(page).has_whole(BLUE))
    physics.join()
