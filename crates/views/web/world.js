// Land, coasts and borders. `vendor/README.md` gives the format.
import { byId, clamp, data, themeValue, unpack } from "./page.js";

const [LAND, COAST, BORDER] = [1, 2, 4];

const outlines = [];
const numbers = unpack(data.world);
for (let at = 1; at < numbers.length; at += 2 + 2 * numbers[at + 1]) {
  const points = numbers.subarray(at + 2, at + 2 + 2 * numbers[at + 1]);
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (let index = 0, x = 0, y = 0; index < points.length; index += 2) {
    x += points[index] / numbers[0];
    y += points[index + 1] / numbers[0];
    points[index] = x;
    points[index + 1] = y;
    left = Math.min(left, x);
    top = Math.min(top, y);
    right = Math.max(right, x);
    bottom = Math.max(bottom, y);
  }
  outlines.push({ layers: numbers[at], points, left, top, right, bottom });
}

/** A layer as the camera sees it, without what is out of view or finer than a pixel. */
function layerPath(layer, camera) {
  const path = new Path2D();
  const { size } = camera;
  for (const { layers, points, left, top, right, bottom } of outlines) {
    if (!(layers & layer) || bottom < camera.top || top > camera.top + camera.height / size) continue;
    const [first, last] = camera.copies(left, right);
    for (let copy = first; copy <= last; copy++) {
      for (let index = 0, lastX = 0, lastY = 0; index < points.length; index += 2) {
        const x = (points[index] + copy - camera.left) * size;
        const y = (points[index + 1] - camera.top) * size;
        if (index === 0) path.moveTo(x, y);
        else if (Math.abs(x - lastX) + Math.abs(y - lastY) >= 1 || index + 2 === points.length) path.lineTo(x, y);
        else continue;
        lastX = x;
        lastY = y;
      }
    }
  }
  return path;
}

/** A canvas of the map, cleared, sized to the camera and measured in CSS pixels. */
export function freshCanvas(id, camera) {
  const canvas = byId(id);
  canvas.width = Math.ceil(camera.width * devicePixelRatio);
  canvas.height = Math.ceil(camera.height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Land goes under the cells. Coasts and borders go over them, where a blanket of cells cannot hide them. */
export function drawWorld(camera) {
  const [land, lines] = [freshCanvas("land", camera), freshCanvas("lines", camera)];
  const [full, none] = data.fade;
  const opacity = clamp((none - camera.size) / (none - full), 0, 1);
  if (opacity === 0) return;
  land.globalAlpha = opacity;
  land.fillStyle = themeValue("sea");
  land.fillRect(0, 0, camera.width, camera.height);
  land.fillStyle = themeValue("land");
  land.fill(layerPath(LAND, camera), "evenodd");
  lines.strokeStyle = themeValue("ink");
  // A line of one device pixel is drawn many times faster than a wider one.
  lines.lineWidth = 1 / Math.max(devicePixelRatio, 1.5);
  for (const layer of [BORDER, COAST]) {
    lines.globalAlpha = opacity * (layer === COAST ? 0.4 : 0.2);
    lines.stroke(layerPath(layer, camera));
  }
}
