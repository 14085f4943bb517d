// The stand-in's part in the analyst's tutorial: a round of the Ralph loop.

const BY_WEEK =
  "SELECT channel, sum(people) FILTER (WHERE day < '2026-11-23') AS last_week, " +
  "sum(people) FILTER (WHERE day >= '2026-11-23') AS this_week FROM signups GROUP BY channel";

const test = (premise, query) => ({ premise, expected: "A row shows it", tool: "ask_warehouse", args: { query } });

/** The nodes that have a result, each with its number and the lines of its rows. */
function nodesOf(prompt) {
  const nodes = prompt.matchAll(/^Node (\d+).*?<result.*?>(.*?)<\/result>/gms);
  return [...nodes].map(([, node, table]) => ({ node: Number(node), rows: table.trim().split("\n").slice(1) }));
}

export function round(prompt) {
  const [weeks, notes] = nodesOf(prompt);
  if (!weeks)
    return { plan: [test("One channel fell", BY_WEEK), test("A note says why", "SELECT channel, note FROM notes")] };

  const fallen = weeks.rows.find((row) => Number(row.split("|")[2]) < Number(row.split("|")[1]));
  const [channel, before, after] = fallen.split("|");
  const note = notes.rows.find((row) => row.startsWith(`${channel}|`));
  const verdicts = [
    { node: weeks.node, quote: fallen, holds: true },
    { node: notes.node, quote: note, holds: true },
  ];
  if (prompt.includes('from="report"')) return { verdicts, answer: { kind: "quiet" } };
  const answer = { text: `Signups from ${channel} fell from ${before} to ${after}. ${note.split("|")[1]}` };
  if (prompt.includes("chart")) answer.show = { node: weeks.node, as: "bar" };
  else answer.about = [channel];
  return { verdicts, answer };
}
