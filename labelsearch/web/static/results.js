// The grid's contents: the catalog's own pictures, or a search's hits, a page at a time.

import { call } from "./api.js";
import { $, fillLegend } from "./dom.js";
import { showFilterError } from "./filter.js";
import { tile } from "./grid.js";

const PAGE = 50;
const MOST_HITS = 1000;

export function showNotice(title, text, retry) {
  const [heading, paragraph, button] = $("notice").children;
  $("notice").hidden = !title;
  heading.textContent = title ?? "";
  paragraph.textContent = text ?? "";
  button.hidden = !retry;
  button.onclick = retry;
}

export class Results {
  queryLabels = null;
  #request = null;
  #pictures = new Map();
  #pages = 0;
  #mayLoad = false;
  #abort = new AbortController();

  constructor(facts, onSearch, onOpen) {
    Object.assign(this, { facts, onSearch, onOpen });
    this.end = new IntersectionObserver(([last]) => last.isIntersecting && this.#mayLoad && this.#load(), {
      rootMargin: "600px",
    });
  }

  // request is the body of a search, or null for the catalog's own pictures.
  show(request) {
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#request = request;
    this.#pages = 0;
    $("grid").ariaBusy = "true";
    $("status").textContent = request ? "Searching…" : "Loading…";
    return this.#load();
  }

  beside(picture, step) {
    const shown = [...this.#pictures.values()];
    return shown[shown.indexOf(picture) + step];
  }

  fail(title, text, retry) {
    this.#abort.abort();
    this.#mayLoad = false;
    $("grid").replaceChildren();
    $("grid").ariaBusy = "false";
    $("legend").replaceChildren();
    $("status").textContent = "";
    showNotice(title, text, retry);
  }

  async #load() {
    const { signal } = this.#abort;
    this.#mayLoad = false;
    try {
      this.#append(await this.#nextPage(signal));
    } catch (error) {
      if (signal.aborted) return;
      if (error.position === undefined) return this.fail("That did not work", error.message, () => this.show(this.#request));
      showFilterError(this.#request.where, error);
      $("grid").ariaBusy = "false";
      $("status").textContent = "The filter has a mistake.";
    }
  }

  async #nextPage(signal) {
    if (!this.#request) {
      const after = this.#pages ? [...this.#pictures.keys()].at(-1) : 0;
      return call(`images?after=${after}&limit=${PAGE}`, null, signal);
    }
    const offset = this.#pages * PAGE;
    const found = await call("search", { ...this.#request, k: offset + PAGE, offset }, signal);
    this.queryLabels = found.query_labels;
    return found.hits;
  }

  #append(page) {
    if (this.#pages++ === 0) {
      this.#pictures.clear();
      $("grid").replaceChildren();
      showFilterError();
    }
    for (const picture of page.filter(({ id }) => !this.#pictures.has(id))) {
      this.#pictures.set(picture.id, picture);
      $("grid").append(tile(picture, () => this.onSearch(picture), () => this.onOpen(picture)));
    }
    fillLegend($("legend"), this.facts.classes, [...this.#pictures.values()]);
    this.#mayLoad = page.length === PAGE && !(this.#request && this.#pages * PAGE >= MOST_HITS);
    this.#describe();
    // Observing anew reports again, in case the page was too short to push the end out of sight.
    this.end.disconnect();
    this.end.observe($("more"));
  }

  #describe() {
    const count = this.#pictures.size;
    const pictures = (number) => `${number.toLocaleString()} picture${number === 1 ? "" : "s"}`;
    const hits = this.#mayLoad ? `The best ${count} matches` : `${pictures(count)} found`;
    $("grid").ariaBusy = "false";
    $("status").textContent = this.#request ? hits : pictures(Math.max(count, this.facts.images));
    if (count) showNotice();
    else if (this.#request) showNotice("No picture matches", "Try a looser filter.");
    else showNotice("The catalog is empty", "Run “labelsearch index DIR”, then reload this page.");
  }
}
