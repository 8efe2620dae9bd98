// What Torsor adds to viser's page: a camera that follows, the order of drawing, names that avoid each other, and a
// layout for narrow windows. It uses what viser's client puts on `window`, which is why viser has an upper bound.

const viser = window.__viserMutable;
const nodes = () => window.__viserSceneTree.getState();

const LINE = 14; // The height of a name, in pixels.
const REACH = 10; // A name is at most so many lines from its point.
const SHEET = '[style*="max-height: 60%"]'; // The panel of a narrow window, which viser lays over the scene.
const STYLE = `
  div:has(> ${SHEET}) { flex-direction: column; height: 0 }
  ${SHEET} { position: relative !important; flex: none; width: 100% !important; max-height: 40vh !important }
  ${SHEET} [style*="width: 20em"] { width: 100vw !important }
  #torsor-names { position: absolute; inset: 0; width: 100%; height: 100%; pointer-events: none }
  #torsor-names path { fill: none; stroke: #333; stroke-width: 0.6 }
  #torsor-names text { font: 11px sans-serif; fill: #111; stroke: #fff; stroke-width: 3px; paint-order: stroke;
    stroke-linejoin: round; dominant-baseline: central }`;

function svg(tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** A point of the world, in the axes of three.js. */
function inScene(point) {
  return viser.camera.position.clone().fromArray(point).applyMatrix4(viser.nodeRefFromName[""].matrixWorld);
}

/**
 * Draws the floors, then the shapes, then the marks. Only what is opaque writes depth, so nothing is hidden by what
 * can be seen through.
 */
function orderDrawing() {
  for (const [name, node] of Object.entries(viser.nodeRefFromName)) {
    if (!name || !node) continue;
    const isFloor = name.startsWith("/plane ");
    const isShape = name.startsWith("/visual ");
    node.traverse((object) => {
      if (!object.material) return;
      object.renderOrder = isFloor ? -2 : isShape ? -1 : 0;
      object.material.depthWrite = !isFloor && object.material.opacity === 1;
      object.material.transparent ||= !isShape; // Then it is not drawn early, and dimmed by the shapes around it.
    });
  }
}

/** Keeps the camera on the server's focus node. A new node is framed, and one that moves is followed. */
class Follower {
  isFollowing = true;

  constructor(home, fov) {
    this.fov = fov;
    this.seen = home;
    // viser puts the camera back to its start when it pleases, and makes a new function for that at each render.
    let reset = viser.resetCameraPose;
    const goHome = () => {
      reset?.(false);
      this.seen = home;
    };
    Object.defineProperty(viser, "resetCameraPose", { configurable: true, get: () => goHome, set: (f) => (reset = f) });
  }

  /** Fits a ball into the picture, from the present direction. */
  frame(center, radius) {
    viser.cameraControl.moveTo(...inScene(center).toArray(), false);
    viser.cameraControl.dollyTo((1.05 * radius) / Math.sin(this.fov / 2), false);
    viser.camera.near = radius / 50;
    viser.camera.updateProjectionMatrix();
  }

  follow(isOn) {
    this.isFollowing = isOn;
    if (isOn) this.seen = {};
    viser.requestRender();
  }

  update() {
    this.widen();
    const [name, node] = Object.entries(nodes()).findLast(([name, node]) => node && name.startsWith("/focus ")) ?? [];
    const center = viser.nodePoseData[name]?.position;
    if (!center || !this.isFollowing) return;
    if (name !== this.seen.name) {
      this.frame(center, node.message.props.axes_length);
    } else if (center.some((x, k) => x !== this.seen.center[k])) {
      const target = viser.cameraControl.getTarget(viser.camera.position.clone());
      viser.cameraControl.moveTo(...target.add(inScene(center)).sub(inScene(this.seen.center)).toArray(), false);
    }
    this.seen = { name, center };
  }

  /** The field of view is that of the picture's shorter side. */
  widen() {
    const camera = viser.camera;
    const degrees = (360 / Math.PI) * Math.atan(Math.tan(this.fov / 2) / Math.min(camera.aspect || 1, 1));
    if (camera.fov === degrees) return;
    camera.fov = degrees;
    camera.updateProjectionMatrix();
    viser.requestRender();
  }
}

/** Writes names beside the points of some nodes. Each takes the nearest free place, and one with none is left out. */
class Names {
  texts = new Map();

  constructor() {
    document.getElementById("torsor-names")?.remove();
    this.sheet = viser.canvas.parentElement.appendChild(svg("svg", { id: "torsor-names" }));
    this.ruler = document.createElement("canvas").getContext("2d");
    this.ruler.font = "11px sans-serif";
  }

  add(node, texts) {
    const measured = texts.map((text) => ({ text, width: this.ruler.measureText(text).width + 8 }));
    this.texts = new Map([[node, measured], ...this.texts]);
    viser.requestRender();
  }

  update() {
    const { clientWidth: width, clientHeight: height } = viser.canvas;
    const taken = Array.from({ length: Math.floor(height / LINE) }, () => []);
    const written = [];
    let leaders = "";
    for (const [name, texts] of this.texts) {
      const node = nodes()[name];
      if (!node?.visibility) continue;
      texts.forEach((each, k) => {
        const point = inScene(node.message.props.points.subarray(3 * k, 3 * k + 3));
        if (point.applyMatrix4(viser.camera.matrixWorldInverse).z >= 0) return;
        point.applyMatrix4(viser.camera.projectionMatrix);
        if (Math.abs(point.x) > 1 || Math.abs(point.y) > 1) return;
        const [x, y] = [((1 + point.x) * width) / 2, ((1 - point.y) * height) / 2];
        const place = takePlace(taken, width, x, y, Math.min(each.width, width));
        if (!place) return;
        const middle = (place.line + 0.5) * LINE;
        written.push(svg("text", { x: place.left + 4, y: middle }));
        written.at(-1).textContent = each.text;
        leaders += `M${x},${y}L${Math.min(Math.max(x, place.left), place.left + each.width)},${middle}`;
      });
    }
    if (written.length || this.sheet.firstChild) {
      this.sheet.replaceChildren(...(written.length ? [svg("path", { d: leaders }), ...written] : []));
    }
  }
}

/** The free place of this length that is nearest to (x, y). `taken` has the spans of each line, and gets the new one. */
function takePlace(taken, width, x, y, length) {
  let best = null;
  const own = Math.floor(y / LINE);
  for (let line = Math.max(own - REACH, 0); line <= Math.min(own + REACH, taken.length - 1); line++) {
    const beside = taken[line].flatMap(([start, end]) => [start - length, end]);
    for (const left of [x + 2, x - 2 - length, 0, width - length, ...beside]) {
      const gap = Math.hypot(Math.max(left - x, x - left - length, 2), (line - own) * LINE);
      if (left < 0 || left + length > width || gap >= (best?.gap ?? REACH * LINE)) continue;
      if (taken[line].every(([start, end]) => left >= end || left <= start - length)) best = { line, left, gap };
    }
  }
  if (best) taken[best.line].push([best.left, best.left + length]);
  return best;
}

/** A typed number is brought within its limits when its box is left, and so Enter leaves it. */
function leaveAtEnter(event) {
  if (event.key === "Enter" && event.target.matches(".mantine-NumberInput-input")) event.target.blur();
}

window.torsor = {
  start(title, home, fov) {
    document.title = title;
    document.head.appendChild(document.createElement("style")).textContent = STYLE;
    document.onkeyup = leaveAtEnter;
    this.camera = new Follower(home, fov);
    this.names = new Names();
    viser.scene.onBeforeRender = () => {
      if (!viser.cameraControl || !viser.nodeRefFromName[""]) return;
      orderDrawing();
      this.camera.update();
      this.names.update();
    };
  },
};
