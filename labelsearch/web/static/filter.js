import { $, element, swatch } from "./dom.js";

const PLACES = ["top", "bottom", "left", "right", "center"];
const PAUSE_MS = 450;

// Calls onFilter with the text after Enter, or after a pause in typing.
export function startFilter(classes, onFilter) {
  const box = $("where");
  const list = $("suggestions");
  const groups = [...new Set(classes.map((one) => one.group))];
  const words = [...classes, ...groups.filter((g) => !classes.some((c) => c.name === g)).map((name) => ({ name }))];
  let options = [];
  let chosen = -1;
  let timer;

  function suggest() {
    const before = box.value.slice(0, box.selectionStart);
    const typed = before.split(/\(|\b(?:and|or|not?|at)\s/i).pop().trimStart().toLowerCase();
    const start = before.length - typed.length;
    const wantsPlace = /\bat\s+$/i.test(before.slice(0, start));
    const fitting = (wantsPlace ? PLACES.map((name) => ({ name })) : words).filter(({ name }) =>
      name.toLowerCase().startsWith(typed));
    const isWhole = fitting.some(({ name }) => name.toLowerCase() === typed);
    show((typed || wantsPlace) && !isWhole ? fitting.slice(0, 6).map((one) => ({ ...one, start })) : []);
  }

  function show(offered, selected = -1) {
    [options, chosen] = [offered, selected];
    list.hidden = !options.length;
    box.ariaExpanded = String(!list.hidden);
    box.setAttribute("aria-activedescendant", chosen < 0 ? "" : `suggestion-${chosen}`);
    list.replaceChildren(...options.map((option, number) => {
      const item = element("li", { id: `suggestion-${number}`, role: "option" },
        option.color ? swatch(option.color) : "", option.name);
      item.ariaSelected = String(number === chosen);
      item.onmousedown = (event) => (event.preventDefault(), accept(option));
      return item;
    }));
  }

  function accept(option) {
    if (option) box.setRangeText(`${option.name} `, option.start, box.selectionStart, "end");
    clearTimeout(timer);
    show([]);
    onFilter(box.value.trim());
  }

  box.oninput = () => {
    suggest();
    clearTimeout(timer);
    // A half-typed name is no mistake yet.
    if (!options.length) timer = setTimeout(accept, PAUSE_MS);
  };
  box.onblur = () => show([]);
  box.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) show(options, (chosen + step + options.length) % options.length);
    else if (event.key === "Enter") accept(options[Math.max(chosen, 0)]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  };
}

export function showFilterError(text, error) {
  $("where").ariaInvalid = String(Boolean(error));
  $("filter-error").replaceChildren();
  if (!error) return;
  const characters = [...text]; // the server counts code points
  const [, spot, rest] = characters.slice(error.position).join("").match(/^(\S*)(.*)$/s);
  const before = characters.slice(0, error.position).join("");
  $("filter-error").append(element("code", {}, before, element("mark", {}, spot || " "), rest), error.message);
}
