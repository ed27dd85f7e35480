import { labelsUrl, thumbnailUrl } from "./api.js";
import { element, fileName } from "./dom.js";

const BOX_ASPECT = 4 / 3;

export function tile(picture, onSearch, onOpen) {
  const name = fileName(picture.path);
  const photo = element("img", { src: thumbnailUrl(picture.id), alt: "", loading: "lazy" });
  const overlay = element("img", { src: labelsUrl(picture.id), alt: "", loading: "lazy", className: "overlay" });
  const button = element("button", { className: "picture", ariaLabel: `Search by ${name}`, onclick: onSearch }, photo, overlay);
  // A label map is square, and must lie exactly on its photo.
  photo.onload = () => {
    const wider = photo.naturalWidth / photo.naturalHeight / BOX_ASPECT;
    overlay.style.width = `${100 * Math.min(1, wider)}%`;
    overlay.style.height = `${100 * Math.min(1, 1 / wider)}%`;
  };
  photo.onerror = () => button.classList.add("missing");
  return element(
    "li",
    {},
    button,
    element("span", { className: "name", title: picture.path }, picture.rank ? `${picture.rank}. ${name}` : name),
    element("button", { className: "open", ariaLabel: `Details of ${name}`, onclick: onOpen }, "Details"),
  );
}
