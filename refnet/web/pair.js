// Two systems of the reader's choice: how their scores differ, and how likely that is by chance.

/** One system, or all, and the one that it is held against. Each is a number among the table's rows. */
class Pair {
  constructor(choose) {
    this.system = new Menu("system", "System", choose);
    this.against = new Menu("against", "System to hold it against", choose);
    fill(byId("choice"), this.system.node, "against", this.against.node);
    byId("pair").hidden = data.rows.length < 2;
  }

  /** Follows the address, and returns {system, against, shown}. `system` is undefined for all of them. */
  show() {
    const options = data.rows.map(({ name }, row) => ({ name, title: name, row }));
    const against = this.against.offer(options).row;
    const others = options.filter(({ row }) => row !== against);
    const all = others.length === 1 ? [] : [{ name: "", title: "All systems" }];
    const system = this.system.offer([...all, ...others]).row;
    const hint = notice("Choose one system to see its p-values against the other, and only their two responses.");
    fill(byId("differences"), system === undefined ? hint : differencesElements(system, against));
    return { system, against, shown: system === undefined ? options.map(({ row }) => row) : [system, against] };
  }
}

function differencesElements(system, against) {
  const tile = ([name, title]) => {
    const [ours, theirs] = [system, against].map(row => data.rows[row][name].mean);
    if (ours === null || theirs === null) return null;
    const p = data.pValues[name][system][against];
    const mark = p !== null && p < data.significant ? "†" : "";
    return element(
      "div",
      element("p.label", title.split(" ").map(word => [element("span.value", word), " "])),
      element("strong", `${ours < theirs ? "−" : "+"}${Math.abs(ours - theirs).toFixed(2)}${mark}`),
      element("p.soft", p === null ? "no p-value" : `p = ${p}`),
    );
  };
  const [ours, theirs] = [system, against].map(row => element("b", data.rows[row].name));
  return [
    element("div.differences", Object.entries(data.titles).map(tile)),
    element("p.soft", "The mean of ", ours, " minus that of ", theirs, `. † marks p < ${data.significant}.`),
  ];
}
