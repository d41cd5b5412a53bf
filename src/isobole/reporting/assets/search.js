// Search that forgives case, hyphens, spaces, and the order of the names.

const JOINERS = new Set(["in", "on", "and", "with", "plus", "x", "plate"]);
const LONGEST_NAME = 12; // In words.

const wordsOf = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

class Search {
  /** Each is a list of columns. A part of a name is enough, but a label is matched from its start. */
  constructor(names, labels) {
    const known = new Map();
    const words = (text) => known.get(text) ?? known.set(text, wordsOf(text ?? "")).get(text);
    this.names = names.map((column) => column.map((text) => words(text).join("")));
    this.labels = labels.map((column) => column.map(words));
    this.wholeNames = new Set(this.names.flat());
  }

  /** The query as whole names, where its words spell one, and otherwise as single words. */
  terms(query) {
    const words = wordsOf(query);
    const terms = [];
    while (words.length) {
      let count = Math.min(words.length, LONGEST_NAME);
      while (count && !this.wholeNames.has(words.slice(0, count).join(""))) count--;
      const text = words.splice(0, count || 1).join("");
      if (count || !JOINERS.has(text) || !terms.length && !words.length) terms.push({ text, isName: count > 0 });
    }
    return terms;
  }

  /** A test of a row. "Drug-1" is not "Drug-10" where there is a Drug-1, and "A + A" needs A twice. */
  matcher(query) {
    const terms = this.terms(query);
    const joined = wordsOf(query).join("");
    const inPart = (row, text) => this.names.some((column) => column[row].includes(text));
    const has = (row, { text, isName }) =>
      isName
        ? this.names.filter((column) => column[row] === text).length >= terms.filter((term) => term.text === text).length
        : inPart(row, text) || this.labels.some((column) => column[row].some((word) => word.startsWith(text)));
    return (row) => terms.every((term) => has(row, term)) || (terms.length > 1 && !terms.at(-1).isName && inPart(row, joined));
  }
}
