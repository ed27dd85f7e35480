import { call, thumbnailUrl } from "./api.js";
import { openDetail } from "./detail.js";
import { $ } from "./dom.js";
import { startFilter } from "./filter.js";
import { resampled, startPainter } from "./painter.js";
import { Results, showNotice } from "./results.js";
import { SIDE, UNPAINTED, blankLayout, keepUpload, readState, uploaded, writeState } from "./state.js";

const USUAL_BLEND = 0.6; // where the slider rests while the server chooses the weight
const MAX_UPLOAD_BYTES = 45e6;

let state, facts, results, showLayout, lastRequest;

const isPainted = () => state.layout?.some((label) => label !== UNPAINTED);

function photo() {
  if (state.id) return { image: { id: state.id }, url: (size) => thumbnailUrl(state.id, size) };
  const data = uploaded(state.upload);
  return data ? { image: { data }, url: () => `data:image/jpeg;base64,${data}` } : null;
}

function request() {
  const image = photo()?.image;
  if (!image && !isPainted() && !state.where) return null;
  const rows = Array.from({ length: SIDE }, (_, row) => [...(state.layout ?? []).slice(row * SIDE, (row + 1) * SIDE)]);
  const blends = image && (state.id || facts.has_parser || isPainted());
  return {
    image,
    layout: isPainted() ? rows : undefined,
    where: state.where || undefined,
    ...(blends && { rerank: ["semantic"], rerank_weight: state.blend }),
    explain: true,
    label_maps: true,
  };
}

async function render() {
  const own = photo();
  document.body.classList.toggle("overlays", state.overlays);
  $("overlays").checked = state.overlays;
  $("query-picture").hidden = $("remove").hidden = !own;
  if (own) $("query-picture").src = own.url("small");
  $("invitation").hidden = Boolean(own || state.layout);
  $("canvas").hidden = $("palette").hidden = !state.layout;
  $("stage").classList.toggle("painting", Boolean(state.layout));
  $("paint").ariaPressed = String(Boolean(state.layout));
  $("blend").disabled = $("from-photo").disabled = !own;
  $("blend").value = state.blend ?? USUAL_BLEND;
  if ($("where").value.trim() !== state.where) $("where").value = state.where;
  if (state.layout) showLayout(state.layout);

  if (state.upload && !own) {
    lastRequest = undefined;
    return results.fail("This browser no longer has that photo", "Choose it again.");
  }
  const wanted = request();
  if (JSON.stringify(wanted) !== lastRequest) {
    lastRequest = JSON.stringify(wanted);
    await results.show(wanted);
  }
  showQueryLabels();
}

function change(changes, replace = false) {
  state = { ...state, ...changes };
  writeState(state, replace);
  return render();
}

function searchBy(picture) {
  change({ id: picture.id, upload: null, layout: null });
  scrollTo(0, 0);
  $("blend").focus({ preventScroll: true });
}

function open(picture) {
  const cells = lastRequest === "null" ? null : results.queryLabels?.flat();
  const step = (by) => {
    const next = results.beside(picture, by);
    if (next) open(next);
  };
  openDetail(picture, { url: photo()?.url("large"), cells }, facts.classes, () => searchBy(picture), step);
}

// What the parser made of the photo is the first thing to check when the results look wrong.
function showQueryLabels() {
  const cells = photo() && !state.layout ? results.queryLabels?.flat() ?? [] : [];
  const shares = facts.classes.map(({ name }, label) => [name, cells.filter((own) => own === label).length / cells.length]);
  const main = shares.filter(([, share]) => share >= 0.03).sort((one, other) => other[1] - one[1]).slice(0, 4);
  $("seen").textContent = main.length ? `Seen as ${main.map(([name, share]) => `${name} ${Math.round(100 * share)}%`).join(", ")}` : "";
}

async function upload(file) {
  if (!file) return;
  $("status").textContent = "Reading the photo…";
  try {
    if (file.size > MAX_UPLOAD_BYTES) throw new Error("It is larger than 45 MB.");
    const data = await new Promise((resolve, reject) => {
      const reader = Object.assign(new FileReader(), { onerror: () => reject(reader.error) });
      reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
      reader.readAsDataURL(file);
    });
    const { preview } = await call("parse", { data, name: file.name || undefined });
    await change({ id: null, upload: keepUpload(preview), layout: null });
  } catch (error) {
    lastRequest = undefined;
    results.fail("Cannot read that photo", error.message, render);
  }
}

async function paintFromPhoto() {
  try {
    const { query_labels: rows } = await call("search", { image: photo().image, k: 1, label_maps: true });
    await change({ layout: rows ? resampled(rows) : blankLayout() });
  } catch (error) {
    showNotice("That did not work", error.message);
  }
}

function listen() {
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => upload($("file").files[0]).then(() => ($("file").value = ""));
  $("remove").onclick = () => change({ id: null, upload: null });
  $("paint").onclick = () => change({ layout: state.layout ? null : blankLayout() });
  $("wipe").onclick = () => change({ layout: blankLayout() });
  $("from-photo").onclick = paintFromPhoto;
  $("blend").onchange = () => change({ blend: Number($("blend").value) }, true);
  $("overlays").onchange = () => change({ overlays: $("overlays").checked }, true);
  document.onkeydown = (event) => {
    const undoes = (event.ctrlKey || event.metaKey) && event.key === "z" && event.target.type !== "text";
    if (undoes && isPainted()) history.back(); // each stroke is an entry of the history
  };
  document.onpaste = (event) => upload(event.clipboardData.files[0]);
  document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dropping"));
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.ondragleave();
    upload(event.dataTransfer.files[0]);
  };
  window.onpopstate = () => {
    $("detail").close();
    state = readState();
    render();
  };
}

async function start() {
  try {
    facts = await call("catalog");
  } catch (error) {
    $("status").textContent = "";
    return showNotice("The catalog cannot be opened", error.message, start);
  }
  state = readState();
  results = new Results(facts, searchBy, open);
  showLayout = startPainter(facts.classes, (layout) => change({ layout }));
  startFilter(facts.classes, (where) => change({ where }, Boolean(state.where && where)));
  listen();
  await render();
}

start();
