// The bar of a replay, which plays its frames. viser's own shows tenths of a second, and cannot rest at its end.

const viser = window.__viserMutable;

const STYLE = `
  body { display: flex; flex-direction: column }
  #root { flex: 1; height: 0 }
  #torsor-player { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 10px; padding: 6px 10px;
    border-top: 1px solid #ddd; background: #fff; color: #111; font: 13px sans-serif; accent-color: #228be6 }
  #torsor-player label { white-space: nowrap; display: flex; align-items: center; gap: 3px }
  #torsor-player [type=range] { flex: 1 0 160px }
  #torsor-player [type=number] { width: 6em }
  #torsor-player small { flex: 1 0 100%; color: #555 }
  #torsor-player button { min-width: 4.5em }`;

function send(message) {
  viser.messageQueue.push(message);
  viser.requestRender();
}

/** One property of one node at each frame. `ends` says where each frame's numbers end. */
function trackOf({ node, property, numbers, ends }) {
  const values = new Float32Array(Uint8Array.from(atob(numbers), (letter) => letter.charCodeAt(0)).buffer);
  return (frame) => {
    const value = values.slice(ends[frame - 1] ?? 0, ends[frame]);
    if (property === "position") send({ type: "SetPositionMessage", name: node, position: [...value] });
    else send({ type: "SceneNodeUpdateMessage", name: node, updates: { [property]: value } });
  };
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addSwitch(bar, text, change) {
  const label = add(bar, "label");
  const box = add(label, "input", { type: "checkbox", checked: true, onchange: () => change(box.checked) });
  label.append(text);
  return box;
}

class Timeline {
  constructor(bar, { times, decimals, tracks, speeds }) {
    this.times = times;
    this.decimals = decimals;
    this.tracks = tracks.map(trackOf);
    this.button = add(bar, "button", { onclick: () => this.play(!this.isPlaying) });
    this.clock = add(bar, "input", { type: "number", step: "any", ariaLabel: "Time (s)" });
    this.clock.onfocus = () => this.play(false);
    this.clock.onchange = () => this.seek(this.clock.value ? this.frameAt(this.clock.valueAsNumber) : this.frame);
    add(bar, "span", { textContent: `of ${times.at(-1).toFixed(decimals)} s` });
    this.slider = add(bar, "input", { type: "range", max: times.length - 1, ariaLabel: "Timeline" });
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    this.slider.onpointerdown = () => this.play(false);
    this.slider.onkeydown = (event) => void (event.code === "Space" || this.play(false));
    this.speed = add(bar, "select", { ariaLabel: "Speed" });
    for (const [text, value] of Object.entries(speeds)) add(this.speed, "option", { text: `${text}×`, value });
    window.addEventListener("keydown", (event) => {
      if (event.code === "Space" && !event.target.matches("button, select, [type=checkbox]")) this.play(!this.isPlaying);
    });
    this.seek(0);
    this.play(true);
  }

  /** The frame that is nearest to a time. */
  frameAt(time) {
    return this.times.findLastIndex((t, k) => !k || time >= (this.times[k - 1] + t) / 2);
  }

  seek(frame) {
    this.play(false);
    this.time = this.times[frame];
    this.show(frame);
  }

  show(frame) {
    if (frame !== this.frame) this.tracks.forEach((track) => track(frame));
    this.frame = this.slider.value = frame;
    this.clock.value = this.times[frame].toFixed(this.decimals);
  }

  play(isOn) {
    this.isPlaying = isOn;
    this.button.textContent = isOn ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    let last;
    const tick = (now) => {
      const step = ((now - (last ?? now)) / 1000) * this.speed.value;
      last = now;
      this.time = this.frame === this.times.length - 1 ? 0 : this.time + step; // So the last frame is always seen.
      this.show(this.frameAt(this.time));
      this.request = requestAnimationFrame(tick);
    };
    if (isOn) this.request = requestAnimationFrame(tick);
  }
}

window.torsor.play = function (replay) {
  add(document.head, "style", { textContent: STYLE });
  const bar = add(document.body, "div", { id: "torsor-player" });
  if (replay.times.length > 1) new Timeline(bar, replay);
  for (const [text, names] of Object.entries(replay.layers)) {
    addSwitch(bar, text, (visible) => names.forEach((name) => send({ type: "SetSceneNodeVisibilityMessage", name, visible })));
  }
  const follows = replay.follows && addSwitch(bar, "Follow", (isOn) => this.camera.follow(isOn));
  add(bar, "button", { textContent: "Frame all" }).onclick = () => {
    if (follows) this.camera.follow((follows.checked = false));
    this.camera.frame(replay.whole.center, replay.whole.radius);
  };
  if (replay.note) add(bar, "small", { textContent: replay.note });
};
