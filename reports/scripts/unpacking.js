// Reads what packing.py wrote. A column is a function from a row's number to its value.

const MISSING = -128;

async function unpackIntegers({ length, bytes }) {
  const text = atob(bytes);
  const compressed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) compressed[i] = text.charCodeAt(i);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  return (row) => {
    let high = 0;
    for (let at = planes.length - length + row; at > row; at -= length) high = 256 * high + planes[at];
    const size = 128 * high + (planes[row] >> 1);
    return planes[row] & 1 ? -size : size;
  };
}

async function unpackColumn(packed) {
  if (packed.labels) {
    const code = await unpackIntegers(packed.codes);
    return (row) => packed.labels[code(row)] ?? null;
  }
  if (packed.differences) {
    const totals = runningTotals(await unpackIntegers(packed.differences), packed.differences.length);
    return (row) => totals[row + 1];
  }
  const [digits, decimals] = await Promise.all([packed.digits, packed.decimals].map(unpackIntegers));
  return (row) => (decimals(row) === MISSING ? null : Number(`${digits(row)}e${-decimals(row)}`));
}

/** Starts with 0, so it is one longer than the column. */
function runningTotals(column, length) {
  const totals = new Float64Array(length + 1);
  for (let row = 0; row < length; row++) totals[row + 1] = totals[row] + column(row);
  return totals;
}

async function unpackEach(packed, unpack) {
  const entries = Object.entries(packed).map(async ([name, each]) => [name, await unpack(each)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** Gives a function from a row's number to an object. */
async function unpackRows(packed) {
  const columns = Object.entries(await unpackEach(packed, unpackColumn));
  return (row) => Object.fromEntries(columns.map(([name, column]) => [name, column(row)]));
}

/** Gives a function from a subject to the rows that the page carries of it, and how many it has in all. */
async function unpackTable(packed) {
  const [carried, lengths] = await Promise.all([packed.carried, packed.lengths].map(unpackIntegers));
  const starts = runningTotals(carried, packed.carried.length);
  const rowAt = await unpackRows(packed.columns);
  return (subject) => ({
    rows: Array.from({ length: carried(subject) }, (_, row) => rowAt(starts[subject] + row)),
    count: lengths(subject),
  });
}
