import { labelsUrl, thumbnailUrl } from "./api.js";
import { $, element, fileName, fillLegend } from "./dom.js";
import { drawLabels } from "./painter.js";

function figure(caption, picture, map) {
  const frame = element("div", { className: "picture" }, picture);
  return element("figure", {}, frame, element("figcaption", {}, caption), map ?? "");
}

// query has the url of its photo and the cells of its labels, or either, or neither.
export function openDetail(picture, query, classes, onSearch, onStep) {
  const name = fileName(picture.path);
  const drawn = (className) => drawLabels(element("canvas", { className }), query.cells, classes);
  const figures = [
    figure(
      picture.rank ? `Result ${picture.rank}` : "",
      element("img", { src: thumbnailUrl(picture.id, "large"), alt: name }),
      element("img", { className: "map", src: labelsUrl(picture.id), alt: "Its labels" }),
    ),
  ];
  if (query.url || query.cells) {
    const shown = query.url ? element("img", { src: query.url, alt: "The query" }) : drawn("overlay");
    figures.unshift(figure("Query", shown, query.cells && drawn("map")));
  }
  $("detail-name").textContent = name;
  $("detail-pair").replaceChildren(...figures);
  fillLegend($("detail-legend"), classes, [picture]);
  $("detail-why").textContent = picture.explanation?.replace(/^./, (first) => first.toUpperCase()) ?? "";
  const parts = Object.entries(picture.parts ?? {}).map(([own, part]) => `${own} ${part.toFixed(2)}`);
  $("detail-parts").textContent = parts.length ? `Score ${picture.score.toFixed(2)} = ${parts.join(" + ")}` : "";
  $("detail-path").value = picture.path;
  $("detail-copy").textContent = "Copy path";
  $("detail-search").onclick = () => {
    addEventListener("popstate", onSearch, { once: true });
    $("detail").close();
  };
  $("detail-previous").onclick = () => onStep(-1);
  $("detail-next").onclick = () => onStep(1);
  $("detail").onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && event.target !== $("detail-path")) onStep(step);
  };
  if ($("detail").open) return;
  history.pushState("detail", ""); // so that Back closes it, and keeps the search
  $("detail").showModal();
}

$("detail").onclose = () => history.state === "detail" && history.back();
$("detail-close").onclick = () => $("detail").close();
$("detail-copy").onclick = async () => {
  $("detail-path").select();
  try {
    await navigator.clipboard.writeText($("detail-path").value);
    $("detail-copy").textContent = "Copied";
  } catch {
    $("detail-copy").textContent = "Selected: press Ctrl+C"; // the clipboard needs https or localhost
  }
};
