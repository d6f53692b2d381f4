// Helpers that build DOM nodes, numbers and tables. Text enters the page only as text nodes and attribute values.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const SVG = "http://www.w3.org/2000/svg";
const collator = new Intl.Collator("en", { numeric: true });

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child !== null && child !== false) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
const aside = (...children) => html("p", { class: "aside" }, ...children);
const count = (n) => n?.toLocaleString("en") ?? "";
const rounded = (x) => (x === null ? "" : Math.abs(x) < 100 ? x.toPrecision(Math.abs(x) < 1 ? 2 : 3) : x.toFixed(0));
const svgUrl = (text) => `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

// `score` is -log10 p, which holds p-values that a float cannot.
function pValue(score, isSignificant = false) {
  if (score === null) return "";
  const exponent = Math.ceil(score);
  const digits = (10 ** (exponent - score)).toFixed(1);
  const small = digits === "10.0" ? `1.0e-${exponent - 1}` : `${digits}e-${exponent}`;
  const text = score < 3 ? (10 ** -score).toPrecision(2) : small;
  return isSignificant ? html("b", {}, text) : text;
}

const textColumn = (name, value, show = value) => ({ name, value, show, isText: true });
const numberColumn = (name, value, format = rounded) => ({ name, value, show: (row) => format(value(row)) });
const pColumn = (name, score, isSignificant = () => false) => ({
  name,
  value: (row) => (score(row) === null ? null : -score(row)),
  show: (row) => pValue(score(row), isSignificant(row)),
});

// Only one page of rows is in the document, so thousands stay quick.
class SortedTable {
  constructor(columns, rows, pageSize = 20) {
    Object.assign(this, { columns, pageSize, sortedBy: null, direction: 1 });
    this.heads = columns.map((column) =>
      html("th", { class: column.isText ? "text" : null }, html("button", { click: () => this.sort(column) }, column.name)),
    );
    this.body = html("tbody");
    this.place = html("span", { class: "aside", role: "status" });
    this.back = html("button", { click: () => this.turnTo(this.page - 1) }, "Previous");
    this.on = html("button", { click: () => this.turnTo(this.page + 1) }, "Next");
    this.pager = html("div", { class: "pager" }, this.back, this.on, this.place);
    const table = html("table", {}, html("thead", {}, html("tr", {}, this.heads)), this.body);
    this.element = html("div", {}, html("div", { class: "wide" }, table), rows.length > pageSize && this.pager);
    this.show(rows);
  }

  sort(column) {
    this.direction = this.sortedBy === column ? -this.direction : 1;
    this.sortedBy = column;
    this.heads.forEach((head) => head.removeAttribute("aria-sort"));
    this.heads[this.columns.indexOf(column)].setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    this.show(this.rows);
  }

  show(rows) {
    const isEmpty = (value) => value === null || value === "";
    const compare = (first, second) => {
      const [a, b] = [first, second].map(this.sortedBy.value);
      if (isEmpty(a) || isEmpty(b)) return isEmpty(a) - isEmpty(b);
      return this.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
    };
    this.rows = this.sortedBy ? [...rows].sort(compare) : rows;
    this.turnTo(0);
  }

  turnTo(page) {
    const start = page * this.pageSize;
    const shown = this.rows.slice(start, start + this.pageSize);
    const cell = (row, column) => html("td", { class: column.isText ? "text" : null }, column.show(row));
    const lines = shown.map((row) => html("tr", {}, this.columns.map((column) => cell(row, column))));
    const none = html("tr", {}, html("td", { class: "text", colspan: this.columns.length }, "Nothing matches."));
    this.body.replaceChildren(...(lines.length ? lines : [none]));
    this.page = page;
    this.back.disabled = page === 0;
    this.on.disabled = start + shown.length >= this.rows.length;
    this.place.textContent = shown.length ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(this.rows.length)}` : "";
  }
}

function download(url, name) {
  html("a", { href: url, download: name }).click();
}
