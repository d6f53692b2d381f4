// The two figures of a hit's view, drawn when it opens.

const WIDTH = 1000;
const INK = "#1f2933";
const GRID = "#e4e7eb";
const CONSEQUENCES = { plof: ["pLoF", "#D55E00"], missense: ["missense", "#0072B2"], other: ["other", "#9aa5b1"] };
// In bases. A longer gap between variants is drawn short, so that introns leave the exons room.
const [LONGEST_GAP, SHORT_GAP] = [200, 50];

const label = (x, y, text, more = {}) => svg("text", { x, y, fill: INK, ...more }, text);
const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, ...more });

function figure(name, height, parts, caption) {
  const size = { viewBox: `0 0 ${WIDTH} ${height}`, width: WIDTH, height };
  const drawing = svg("svg", { ...size, role: "img", "aria-label": name, "font-family": "sans-serif", "font-size": 12.5 }, parts);
  const save = () => {
    const url = svgUrl(new XMLSerializer().serializeToString(drawing));
    download(url, `${name.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 60)}.svg`);
  };
  const button = html("button", { class: "link save", click: save }, "Save as SVG");
  return html("figure", {}, drawing, html("figcaption", { class: "aside" }, caption, " ", button));
}

// From values to pixels, with round ticks that span them.
function axis(values, from, to) {
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const span = most - least || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = unit * [1, 2, 5, 10, 20].find((factor) => span / (unit * factor) <= Math.min(6, Math.abs(to - from) / 22));
  const first = Math.floor(least / step);
  const n = Math.max(Math.ceil(most / step) - first, 1);
  const place = (value) => from + ((value / step - first) / n) * (to - from);
  place.ticks = Array.from({ length: n + 1 }, (_, k) => Number(((first + k) * step).toPrecision(10)));
  return place;
}

function variantFigure(hit, variants, unit) {
  const [left, right] = [70, WIDTH - 20];
  const steps = variants.map((variant, k) => (k ? variant.pos - variants[k - 1].pos : 0));
  let length = 0;
  const along = steps.map((step) => (length += step > LONGEST_GAP ? SHORT_GAP : step));
  const x = along.map((place) => left + 15 + (length ? place / length : 0.5) * (right - left - 30));
  const largest = variants.length > 150 ? 6 : 8;
  const panel = (title, value, top, bottom, always) => {
    const y = axis([...always, ...variants.map(value)], bottom, top);
    const marks = variants.map((variant, k) => {
      if (value(variant) === null) return null;
      const colour = CONSEQUENCES[variant.consequence][1];
      const r = Math.min(largest, (largest / 8) * (1.2 + Math.log(variant.n_carriers)));
      const said = `${siteName(hit, variant)}, ${count(variant.n_carriers)} carriers, effect ${rounded(variant.beta)}, p ${pValue(variant.score)}`;
      const dot = svg("circle", { cx: x[k], cy: y(value(variant)), r, fill: colour, "fill-opacity": 0.85, stroke: "white", "stroke-width": 0.5 }, svg("title", {}, said));
      return [variant.consequence, svg("g", {}, line(x[k], y(0), x[k], y(value(variant)), colour, { opacity: 0.4 }), dot)];
    });
    return svg(
      "g",
      {},
      y.ticks.map((tick) => [line(left, y(tick), right, y(tick), tick ? GRID : INK), label(left - 8, y(tick) + 4, tick, { "text-anchor": "end" })]),
      label(0, 0, title, { "text-anchor": "middle", transform: `translate(16 ${(top + bottom) / 2}) rotate(-90)` }),
      Object.keys(CONSEQUENCES).reverse().map((kind) => marks.filter((mark) => mark?.[0] === kind).map((mark) => mark[1])),
    );
  };
  const hasScores = variants.some((variant) => variant.impairment !== null);
  const base = hasScores ? 325 : 205;
  const stretches = svg("g", {}, line(x[0], base, x.at(-1), base, INK, { "stroke-dasharray": "2 3" }));
  x.forEach((place, k) => {
    const start = k && steps[k] <= LONGEST_GAP ? x[k - 1] : place;
    stretches.append(line(start - 1, base, place + 1, base, INK, { "stroke-width": 1.5 }));
  });
  let edge = -Infinity;
  const ticks = variants.map((variant, k) => {
    if (x[k] < edge + 130) return null;
    edge = x[k];
    const at = Math.min(x[k], WIDTH - 45);
    const centred = { "text-anchor": "middle" };
    const residue = variant.residue !== null && label(at, base + 37, `residue ${count(variant.residue)}`, { ...centred, opacity: 0.65 });
    return svg("g", {}, line(x[k], base, x[k], base + 9, INK), label(at, base + 22, count(variant.pos), centred), residue);
  });
  const legend = Object.values(CONSEQUENCES).map(([name, fill], k) =>
    svg("g", {}, svg("circle", { cx: left + 6 + 100 * k, cy: 11, r: 5, fill }), label(left + 16 + 100 * k, 15, name)),
  );
  const parts = [
    legend,
    panel(`Effect, in ${unit}`, (variant) => variant.beta, 32, 190, [0]),
    hasScores && panel("DeepRVAT score", (variant) => variant.impairment, 215, 310, [0, 1]),
    stretches,
    ticks,
  ];
  const caption = `By position on ${hit.chrom}; dotted stretches are shortened. Larger dots have more carriers.`;
  return figure(`variants ${hit.gene_name} ${hit.trait}`, base + 44, parts, caption);
}

function groupFigure(hit, groups, unit) {
  const isBinary = unit === "log odds";
  const scaled = (value) => (isBinary ? 100 * value : value);
  const shown = (value) => (isBinary ? `${rounded(100 * value)}%` : unit === "SDs" ? value.toFixed(2).replace("-0.00", "0.00") : rounded(value));
  const ends = groups.filter((group) => group.mean !== null).flatMap((group) => [group.low, group.high, group.expected ?? 0]);
  const x = axis([0, ...ends.map(scaled)], 370, 780);
  const bottom = 28 * groups.length + 24;
  const end = { "text-anchor": "end" };
  const rows = groups.map((group, k) => {
    const y = 38 + 28 * k;
    const colour = group.group === "pLoF" ? CONSEQUENCES.plof[1] : k === groups.length - 1 ? "#7b8794" : INK;
    const named = [label(0, y + 4, group.group), label(260, y + 4, count(group.n_variants), end), label(335, y + 4, count(group.n_people), end)];
    if (group.mean === null) return svg("g", {}, named, label(805, y + 4, group.note, { opacity: 0.65, "font-style": "italic" }));
    const at = (value) => x(scaled(value));
    return svg(
      "g",
      {},
      named,
      isBinary && line(at(group.expected), y - 8, at(group.expected), y + 8, INK),
      line(at(group.low), y, at(group.high), y, colour, { "stroke-width": 2.5 }),
      svg("circle", { cx: at(group.mean), cy: y, r: 5, fill: colour }),
      label(805, y + 4, `${shown(group.mean)} (${shown(group.low)} to ${shown(group.high)})`),
    );
  });
  const bold = { "font-weight": "bold" };
  const parts = [
    label(0, 14, "Carriers of", bold),
    label(260, 14, "Variants", { ...bold, ...end }),
    label(335, 14, "People", { ...bold, ...end }),
    label(805, 14, `${isBinary ? "Cases" : "Mean"} (95% interval)`, bold),
    x.ticks.map((tick) => svg("g", {}, line(x(tick), 22, x(tick), bottom, tick ? GRID : "#7b8794"), label(x(tick), bottom + 15, tick, { "text-anchor": "middle" }))),
    label(575, bottom + 33, isBinary ? "Cases, %" : `Mean after the covariates, in ${unit}`, { "text-anchor": "middle" }),
    rows,
  ];
  const caption = [
    isBinary && "A bar marks the fraction that the covariates predict. ",
    "Everyone else is the non-carriers, with any carriers who are not shown. ",
    groups.some((group) => group.note) && "Every group is in per_person/hit_carriers.tsv.",
  ];
  return figure(`carriers ${hit.gene_name} ${hit.trait}`, bottom + 40, parts, caption);
}

function siteName(hit, variant) {
  const short = (allele) => (allele.length > 12 ? `${allele.slice(0, 9)}\u2026` : allele);
  return `${hit.chrom}:${variant.pos} ${short(variant.ref)}>${short(variant.alt)}`;
}
