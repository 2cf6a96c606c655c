// Keeps the collector and the compilers busy, and runs every kind of V8's code. Usage: churn.mjs CPU_SECONDS
// Each generated function's name and file carry the same number, and it calls only the one with the next.
import { createHash } from "node:crypto";
import { runInThisContext } from "node:vm";

const CHAIN_LENGTH = 4;
const TEXT = "lorem ipsum dolor sit amet ".repeat(200);

function link(number, next) {
  const source = `(next) => function link${number}(n) {
    let kept = [];
    for (let i = 0; i < n; i++) kept = [() => i, kept.length];
    return next(n) + kept.length;
  }`;
  return runInThisContext(source, { filename: `/links/${number}.js` })(next);
}

function runChain(first) {
  let head = () => 0;
  for (let number = first + CHAIN_LENGTH - 1; number >= first; number--) head = link(number, head);
  for (let i = 0; i < 150; i++) head(400);
}

function match() {
  return /(\w+) (\w+) (\w+) nowhere/.test(TEXT);
}

function hash() {
  return createHash("sha256").update(TEXT.repeat(100)).digest("hex");
}

function byText(a, b) {
  return a < b ? -1 : 1;
}

function* words() {
  for (const word of TEXT.split(" ")) yield word;
}

async function sortWords() {
  await null;
  return JSON.parse(JSON.stringify([...words()])).sort(byText);
}

for (let first = 0; process.cpuUsage().user < Number(process.argv[2]) * 1e6; first += CHAIN_LENGTH) {
  runChain(first);
  hash();
  for (let i = 0; i < 8; i++) {
    match();
    await sortWords();
  }
  if (first % (8 * CHAIN_LENGTH) === 0) globalThis.gc?.();
}
