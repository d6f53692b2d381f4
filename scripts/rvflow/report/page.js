// The table of hits, the address of each hit's view, and the sections' buttons.

const byId = (id) => document.getElementById(id);
const HITS = rowsOf(DATA.hits).map((hit, number) => {
  const words = [hit.trait, hit.gene_name, hit.gene_id, `${hit.chrom}:${hit.pos}`, ...hit.flags];
  const text = [...words, ...DATA.further.map((column) => column.values[number])].join("\n").toLowerCase();
  return { ...hit, number, text, address: `#${new URLSearchParams({ gene: hit.gene_id, trait: hit.trait })}` };
});

function hitTable() {
  const columns = [
    textColumn("Gene", (hit) => hit.gene_name, (hit) => html("a", { href: hit.address, title: hit.gene_id }, hit.gene_name || hit.gene_id)),
    textColumn("Trait", (hit) => hit.trait),
    textColumn("Position", (hit) => `${hit.chrom} ${hit.pos}`, locus),
    ...DATA.methods.map((method) => pColumn(method.label, (hit) => method.score[hit.number], (hit) => method.found[hit.number])),
    ...DATA.further.map((column) => textColumn(column.name, (hit) => column.values[hit.number])),
    textColumn("Notes", (hit) => hit.flags.join(), (hit) => hit.flags.map(flagMark)),
  ];
  const table = new SortedTable(columns, HITS);
  const finders = (hit) => DATA.methods.filter((method) => method.found[hit.number]);
  const byMethod = DATA.methods.flatMap((method) => [
    [`Found by ${method.label}`, (hit) => finders(hit).includes(method)],
    [`Found only by ${method.label}`, (hit) => finders(hit).every((other) => other === method)],
  ]);
  const found = new Set(DATA.hits.trait);
  const byTrait = [...UNITS.keys()].filter((trait) => found.has(trait)).map((trait) => [trait, (hit) => hit.trait === trait]);
  const menus = [
    [byId("trait"), [["All traits", () => true], ...byTrait]],
    [byId("finder"), [["Found by any method", () => true], ...(DATA.methods.length > 1 ? byMethod : [])]],
  ];
  const narrow = () => {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const tests = menus.map(([menu, options]) => options[menu.selectedIndex][1]);
    table.show(HITS.filter((hit) => tests.every((test) => test(hit)) && words.every((word) => hit.text.includes(word))));
  };
  for (const [menu, options] of menus) filled(menu, { change: narrow }, options.map(([name]) => html("option", {}, name)));
  byId("search").addEventListener("input", narrow);
  byId("hit-table").append(table.element);
  return table;
}

function openHitsByAddress(table) {
  const dialog = byId("hit");
  const addressed = () => HITS.find((hit) => hit.address === location.hash);
  const follow = async () => {
    const hit = addressed();
    if (!hit) return dialog.close();
    const content = await hitView(hit, HITS.filter((other) => other.view === hit.view && other !== hit));
    if (hit !== addressed()) return;
    const place = table.rows.indexOf(hit);
    const step = (name, other) => html("button", { disabled: !other && "", click: () => location.replace(other.address) }, name);
    const header = html(
      "header",
      {},
      html("h2", { id: "hit-title" }, html("i", {}, hit.gene_name || hit.gene_id), ` and ${hit.trait}`),
      step("Previous hit", table.rows[place - 1]),
      step("Next hit", table.rows[place + 1]),
      html("button", { autofocus: "", click: () => dialog.close() }, "Close"),
    );
    dialog.replaceChildren();
    filled(dialog, {}, [header, ...content]).scrollTop = 0;
    if (!dialog.open) dialog.showModal();
  };
  dialog.addEventListener("close", () => !dialog.open && addressed() && history.replaceState(null, "", "#hits"));
  window.addEventListener("hashchange", follow);
  follow();
}

function choose(choice, number) {
  choice.querySelectorAll(":scope > .tabs > button").forEach((tab, k) => tab.setAttribute("aria-pressed", k === number));
  choice.querySelectorAll(":scope > .option").forEach((option, k) => (option.hidden = k !== number));
  choice.querySelectorAll("img[data-packed]:not([src], [hidden] *)").forEach(async (image) => {
    image.src = svgUrl(await unpack(image.dataset.packed));
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".tabs > button")) choose(target.closest(".choice"), [...target.parentNode.children].indexOf(target));
  if (target.matches("a[data-option]")) choose(document.querySelector("#genome ~ .choice"), Number(target.dataset.option));
  if (target.matches(".save[data-name]")) download(target.closest("figure").querySelector("img").src, target.dataset.name);
});
if (HITS.length) openHitsByAddress(hitTable());
