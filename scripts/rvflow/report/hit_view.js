// All that the report knows of one gene and trait.

const UNITS = new Map(DATA.traits);

const flagMark = (flag) => html("span", { class: "flag", title: DATA.flags[flag] }, flag);
const locus = (hit) => (hit.pos === null ? "" : `${hit.chrom}:${count(hit.pos)}`);
const effect = (row) => (row.beta === null ? "" : `${rounded(row.beta)}${row.se === null ? "" : ` (${rounded(row.se)})`}`);
const effectColumn = { name: "Effect (SE)", value: (row) => row.beta, show: effect };

async function hitView(hit, others) {
  const view = new Map(JSON.parse(await unpack(DATA.views[hit.view]))).get(hit.trait);
  const unit = UNITS.get(hit.trait);
  const groups = rowsOf(view.groups);
  const known = DATA.further.filter((column) => column.values[hit.number]);
  const links = others.map((other, k) => [k > 0 && ", ", html("a", { href: other.address }, other.trait)]);
  return [
    aside(`${hit.gene_id}, ${locus(hit)}. `, links.length > 0 && "Also found for ", links),
    known.map((column) => html("p", {}, `${column.name}: ${column.values[hit.number]}`)),
    hit.flags.map((flag) => html("p", {}, flagMark(flag), DATA.flags[flag])),
    html("h3", {}, "By method"),
    methodTable(rowsOf(view.methods)),
    html("details", {}, html("summary", {}, "The tests behind these p-values"), testTable(rowsOf(view.tests))),
    html("h3", {}, "The trait by carrier group"),
    groups.length ? groupFigure(hit, groups, unit) : aside("The gene has no qualifying variant."),
    html("h3", {}, "Variants along the gene"),
    variantPart(hit, view.variants && rowsOf(view.variants), unit),
  ];
}

function methodTable(rows) {
  const conditional = [
    pColumn("Conditional p", (row) => row.conditional_score, (row) => row.conditional_significant),
    textColumn("Given", (row) => {
      const names = row.given ? row.given.split(",") : [];
      return names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${count(names.length - 5)} more` : "");
    }),
  ];
  const columns = [
    textColumn("Method", (row) => row.method),
    pColumn("p", (row) => row.score, (row) => row.significant),
    pColumn("Adjusted p", (row) => row.adjusted, (row) => row.significant),
    ...("given" in rows[0] ? conditional : []),
    textColumn("Note", (row) => [row.note, row.conditional_note].filter(Boolean).join("; ")),
  ];
  return new SortedTable(columns, rows).element;
}

function testTable(rows) {
  const columns = [
    ...["Method", "Mask", "Test"].map((name) => textColumn(name, (row) => row[name.toLowerCase()])),
    numberColumn("Variants", (row) => row.n_variants || null, count),
    numberColumn("Carriers", (row) => row.n_carriers, (n) => (n === null ? `under ${DATA.fewest}` : count(n || null))),
    effectColumn,
    pColumn("p", (row) => row.score),
  ];
  const caption = "An effect is per unit of the tested column. It is left out where it would say too much of a few people.";
  return [new SortedTable(columns, rows).element, aside(caption)];
}

function variantPart(hit, variants, unit) {
  if (!variants) return aside("To keep this page small, this gene's variants are only in hit_variants.tsv.");
  const rarer = `A variant with under ${DATA.fewest} carriers counts in the tests and the groups, but is listed only in per_person/hit_variants.tsv. So is one whose effect, taken from the other results, would leave that of a few people.`;
  if (!variants.length) return aside(`No variant can be listed. ${rarer}`);
  const columns = [
    textColumn("Variant", (row) => row.pos, (row) => siteName(hit, row)),
    textColumn("Consequence", (row) => CONSEQUENCES[row.consequence][0]),
    numberColumn("Residue", (row) => row.residue, count),
    numberColumn("Carriers", (row) => row.n_carriers, count),
    ...(variants.some((row) => row.impairment !== null) ? [numberColumn("DeepRVAT score", (row) => row.impairment, (x) => x?.toFixed(2) ?? "")] : []),
    effectColumn,
    pColumn("p", (row) => row.score),
  ];
  const table = new SortedTable(columns, variants, 10);
  table.sort(columns.at(-1));
  return [variantFigure(hit, [...variants].sort((a, b) => a.pos - b.pos), unit), table.element, aside(`Effects are per minor allele. ${rarer}`)];
}
