// The whole search lives in the address, so that Back, reload and bookmarks work.

export const SIDE = 48;
export const UNPAINTED = 255;
const UPLOADS_KEPT = 12;

export function readState() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return {
    id: Number(fields.get("id")) || null,
    upload: fields.get("upload"),
    blend: fields.has("blend") ? Number(fields.get("blend")) : null,
    where: fields.get("where") ?? "",
    layout: fields.has("layout") ? unpackLayout(fields.get("layout")) : null,
    overlays: fields.has("labels"),
  };
}

export function writeState(state, replace) {
  const fields = {
    id: state.id,
    upload: state.upload,
    blend: state.blend,
    where: state.where || null,
    labels: state.overlays ? 1 : null,
    layout: state.layout && packLayout(state.layout),
  };
  const hash = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null))}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
}

export const blankLayout = () => new Uint8Array(SIDE * SIDE).fill(UNPAINTED);

function packLayout(cells) {
  const runs = [];
  for (const label of cells) {
    if (runs.at(-1)?.[0] === label) runs.at(-1)[1] += 1;
    else runs.push([label, 1]);
  }
  return runs.map((run) => run.map((number) => number.toString(36)).join("-")).join(".");
}

function unpackLayout(text) {
  const cells = blankLayout();
  let start = 0;
  for (const run of text.split(".")) {
    const [label, length] = run.split("-").map((digits) => parseInt(digits, 36));
    cells.fill(label, start, (start += length || 0));
  }
  return cells;
}

// An uploaded photo is too large for the address, so this browser keeps the last few.
const uploads = new Map(JSON.parse(localStorage.getItem("uploads") ?? "[]"));

export const uploaded = (key) => uploads.get(key);

export function keepUpload(jpeg) {
  const key = Date.now().toString(36);
  uploads.set(key, jpeg);
  try {
    localStorage.setItem("uploads", JSON.stringify([...uploads].slice(-UPLOADS_KEPT)));
  } catch {
    // Storage is full: the photo still serves until the page is reloaded.
  }
  return key;
}
