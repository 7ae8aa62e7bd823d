// The heat map: its cells, their counts on hover, its legend and its player.
import { Camera } from "./camera.js";
import { byId, clamp, data, element, formatNumber, keepDrawn, themeValue, unpack } from "./page.js";
import { drawWorld, freshCanvas } from "./world.js";

/** A smaller cell is drawn this large, to be seen at all. */
const SMALLEST_CELL = 3;
/** How far from a cell the pointer may be and still mean it. */
const REACH = 8;

// Cells come by frame, then by rising count: where they overlap, the busiest is drawn last.
const [xs, ys, counts, shades] = [data.xs, data.ys, data.counts, data.shades].map(unpack);
const { side, frames } = data;
const [mapBox, slider] = [byId("map"), byId("slider")];

/** The point that the tip is about, and how far from it a cell may be. */
let probe;
let isMoved = false;
let timer;

const camera = new Camera(() => {
  if (isMoved) return;
  isMoved = true;
  requestAnimationFrame(() => isMoved && drawAll());
});

const cellRange = () => [frames[slider.valueAsNumber - 1]?.[0] ?? 0, frames[slider.valueAsNumber][0]];
const cellWidth = () => Math.max(camera.size / side, SMALLEST_CELL);

/** Calls `visit` with the index and the centre of each cell of the frame, for each time that it is in view. */
function visitCells(visit) {
  const [first, end] = cellRange();
  const { left, top, size, width, height } = camera;
  const half = cellWidth() / 2;
  for (let cell = first; cell < end; cell++) {
    const y = ((ys[cell] + 0.5) / side - top) * size;
    if (y < -half || y > height + half) continue;
    const east = (xs[cell] + 0.5) / side - left + half / size;
    for (let x = (east - Math.floor(east)) * size - half; x < width + half; x += size) visit(cell, x, y);
  }
}

/** Writes pixels itself, which keeps a million cells quick and their colours exact. */
function drawCells() {
  const context = freshCanvas("cells", camera);
  const { width, height } = context.canvas;
  const image = context.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const channels = (color) => [1, 3, 5].map((at) => Number.parseInt(color.slice(at, at + 2), 16)).concat(255);
  const colors = new Uint32Array(new Uint8Array(themeValue("shades").split(",").flatMap(channels)).buffer);
  const [half, ratio] = [cellWidth() / 2, devicePixelRatio];
  const edge = (at, most) => clamp(Math.round(at * ratio), 0, most);
  visitCells((cell, x, y) => {
    const [left, right, bottom] = [edge(x - half, width), edge(x + half, width), edge(y + half, height)];
    for (let row = edge(y - half, height); row < bottom; row++) {
      for (let column = left; column < right; column++) pixels[row * width + column] = colors[shades[cell]];
    }
  });
  context.putImageData(image, 0, 0);
  showTip();
}

function drawAll() {
  isMoved = false;
  drawWorld(camera);
  drawCells();
}

function coordinates(cell) {
  const latitude = (Math.atan(Math.sinh(Math.PI * (1 - (2 * (ys[cell] + 0.5)) / side))) * 180) / Math.PI;
  const longitude = ((xs[cell] + 0.5) / side) * 360 - 180;
  const digits = Math.max(1, Math.ceil(Math.log10(side / 360)) + 1);
  const degrees = (angle, sides) => `${Math.abs(angle).toFixed(digits)}° ${sides[Number(angle < 0)]}`;
  return `${degrees(latitude, "NS")}, ${degrees(longitude, "EW")}`;
}

function showTip() {
  const [tip, outline, half] = [byId("tip"), byId("outline"), cellWidth() / 2];
  let nearest;
  if (probe) {
    const [probeX, probeY] = probe.point;
    visitCells((cell, x, y) => {
      const distance = Math.max(Math.abs(x - probeX) - half, Math.abs(y - probeY) - half, 0);
      if (distance <= (nearest?.distance ?? probe.reach)) nearest = { cell, x, y, distance };
    });
  }
  tip.hidden = outline.hidden = !nearest;
  if (!nearest) return;
  const { cell, x, y } = nearest;
  const events = `${formatNumber(counts[cell])} event${counts[cell] === 1 ? "" : "s"}`;
  tip.replaceChildren(element("strong", "", events), element("span", "note", coordinates(cell)));
  const above = y - half - tip.offsetHeight - 8;
  tip.style.left = `${clamp(x - tip.offsetWidth / 2, 4, camera.width - tip.offsetWidth - 4)}px`;
  tip.style.top = `${clamp(above < 4 ? y + half + 8 : above, 4, camera.height - tip.offsetHeight - 4)}px`;
  outline.style.cssText = `left:${x - half}px;top:${y - half}px;width:${2 * half}px;height:${2 * half}px`;
}

function aim(next) {
  probe = next;
  showTip();
}

function showFrame() {
  const label = frames[slider.valueAsNumber][1] ?? "";
  byId("period").textContent = label;
  slider.setAttribute("aria-valuetext", label);
  drawCells();
}

function pause() {
  clearInterval(timer);
  timer = undefined;
  byId("play").textContent = "Play";
}

function play() {
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    slider.value = (slider.valueAsNumber + 1) % frames.length;
    showFrame();
  }, data.millis);
}

function drawLegend() {
  const all = themeValue("shades").split(",");
  const isFlat = data.legend.length === 1;
  byId("scale").classList.toggle("flat", isFlat);
  byId("scale").style.setProperty("--ramp", isFlat ? all[shades[0]] : `linear-gradient(to right, ${all})`);
  const labels = data.legend.map(([position, text]) => {
    const label = element("span", "", text);
    label.style.left = `${100 * position}%`;
    return label;
  });
  byId("scale").replaceChildren(...labels);
}

const aimAtPointer = (event) => aim({ point: camera.pointOf(event), reach: REACH });
mapBox.addEventListener("pointermove", (event) => (camera.isHeld ? aim() : aimAtPointer(event)));
mapBox.addEventListener("click", aimAtPointer);
mapBox.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && aim());
// The keyboard reads the cell that is nearest to the middle.
mapBox.addEventListener("keyup", () => aim({ point: camera.middle, reach: Infinity }));
mapBox.addEventListener("blur", () => aim());
slider.addEventListener("input", () => {
  pause();
  showFrame();
});
byId("play").addEventListener("click", () => (timer === undefined ? play() : pause()));

const { bounds } = data;
slider.max = frames.length - 1;
byId("player").hidden = frames.length === 1;
byId("legend").hidden = counts.length === 0;
byId("frame").style.aspectRatio = clamp((bounds.right - bounds.left) / (bounds.bottom - bounds.top), 0.8, 2.5);
document.body.style.setProperty("--world-shown", bounds.bottom - bounds.top);
keepDrawn(mapBox, () => {
  camera.resize();
  drawWorld(camera);
  showFrame();
  drawLegend();
  isMoved = false;
});
