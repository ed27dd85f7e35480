import { $, element, swatch } from "./dom.js";
import { SIDE, UNPAINTED, blankLayout } from "./state.js";

const STEPS = { ArrowUp: [0, -3], ArrowDown: [0, 3], ArrowLeft: [-3, 0], ArrowRight: [3, 0] };
const USUAL_FIRST = ["sky", "sea", "mountain", "tree", "grass", "field", "sand", "building", "road"];

export function drawLabels(canvas, cells, classes) {
  const side = Math.sqrt(cells.length);
  canvas.width = canvas.height = side;
  const pen = canvas.getContext("2d");
  cells.forEach((label, cell) => {
    if (!classes[label]) return;
    pen.fillStyle = classes[label].color;
    pen.fillRect(cell % side, Math.floor(cell / side), 1, 1);
  });
  return canvas;
}

export function resampled(rows) {
  const at = (index, length) => Math.floor(((index + 0.5) * length) / SIDE);
  return blankLayout().map((_, cell) => {
    const row = rows[at(Math.floor(cell / SIDE), rows.length)];
    return row[at(cell % SIDE, row.length)];
  });
}

// Calls onStroke with the cells whenever a stroke ends. Returns a function that shows other cells.
export function startPainter(classes, onStroke) {
  const canvas = $("canvas");
  let cells = blankLayout();
  let last = null;
  let cursor = [SIDE / 2, SIDE / 2];
  fillBrushes(classes);

  function stroke(from, to) {
    const label = Number($("brushes").querySelector(":checked").value);
    const radius = Number($("brush-size").value);
    const steps = Math.ceil(Math.hypot(to[0] - from[0], to[1] - from[1])) || 1;
    for (let step = 0; step <= steps; step += 1) {
      const [x, y] = from.map((start, axis) => start + ((to[axis] - start) * step) / steps);
      cells.forEach((_, cell) => {
        const apart = Math.hypot((cell % SIDE) + 0.5 - x, Math.floor(cell / SIDE) + 0.5 - y);
        if (apart <= radius) cells[cell] = label;
      });
    }
    drawLabels(canvas, cells, classes);
  }

  function pointOf(event) {
    const box = canvas.getBoundingClientRect();
    return [((event.clientX - box.x) / box.width) * SIDE, ((event.clientY - box.y) / box.height) * SIDE];
  }

  function showCursor(point) {
    const percent = (length) => `${(100 * length) / SIDE}%`;
    const size = percent(2 * $("brush-size").value);
    cursor = point;
    $("brush-cursor").hidden = false;
    Object.assign($("brush-cursor").style, {
      left: percent(point[0]), top: percent(point[1]), width: size, height: size,
    });
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    stroke((last = pointOf(event)), last);
  };
  canvas.onpointermove = (event) => {
    showCursor(pointOf(event));
    if (last) stroke(last, (last = cursor));
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (last) onStroke(cells.slice());
    last = null;
  };
  canvas.onpointerleave = canvas.onblur = () => ($("brush-cursor").hidden = true);
  canvas.onkeydown = (event) => {
    if (event.key in STEPS) {
      showCursor(cursor.map((at, axis) => Math.min(SIDE, Math.max(0, at + STEPS[event.key][axis]))));
    } else if (event.key === " " || event.key === "Enter") {
      stroke(cursor, cursor);
      onStroke(cells.slice());
    } else return;
    event.preventDefault();
  };

  return (shown) => drawLabels(canvas, (cells = shown.slice()), classes);
}

function fillBrushes(classes) {
  const place = ({ name }) => (USUAL_FIRST.includes(name) ? USUAL_FIRST.indexOf(name) : USUAL_FIRST.length);
  const brushes = classes.map((one, value) => ({ ...one, value })).sort((a, b) => place(a) - place(b));
  brushes.unshift({ name: "Eraser", color: "transparent", value: UNPAINTED });
  $("brushes").replaceChildren(
    ...brushes.map(({ name, color, value }, number) => {
      const choice = element("input", { type: "radio", name: "brush", value, checked: number === 1 });
      return element("label", {}, choice, swatch(color), name);
    }),
  );
}
