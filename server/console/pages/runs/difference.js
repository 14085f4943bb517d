// Compares two texts line by line.

/** Beyond this many pairs of lines, the rest is shown as replaced whole. */
const MOST_PAIRS = 4_000_000;

/**
 * For each pair of places, how many lines the texts have in common from there on.
 * @param {string[]} old
 * @param {string[]} now
 */
function commonLines(old, now) {
  const common = Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  return common;
}

/** @param {string} before @param {string} after @returns {{change: "kept" | "removed" | "added", line: string}[]} */
export function difference(before, after) {
  const old = before.split("\n");
  const now = after.split("\n");
  const common = old.length * now.length <= MOST_PAIRS ? commonLines(old, now) : null;
  /** @type {ReturnType<typeof difference>} */
  const lines = [];
  let i = 0;
  let j = 0;
  while (i < old.length || j < now.length) {
    if (old[i] === now[j]) {
      lines.push({ change: "kept", line: old[i++] });
      j++;
    } else if (j === now.length || (i < old.length && (!common || common[i + 1][j] >= common[i][j + 1]))) {
      lines.push({ change: "removed", line: old[i++] });
    } else {
      lines.push({ change: "added", line: now[j++] });
    }
  }
  return lines;
}
