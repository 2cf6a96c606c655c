// Spends its time 50/30/20 in three functions. Usage: split.js CPU_SECONDS [worker]
// Tests find lines by the comments that end them.
const { Worker, isMainThread } = require("node:worker_threads");

function mix(state) {
  return (Math.imul(state, 1103515245) + 12345) >> 1; // line: mix
}

function spin(rounds) {
  let state = 1;
  // prettier-ignore
  for (let i = 0; i < rounds; i++) state = mix(state); // line: spin
  return state;
}

function half(unit) {
  return spin(5 * unit); // line: half
}

const third = (unit) => {
  return spin(3 * unit); // line: third
};

class Shares {
  fünftel(unit) {
    return spin(2 * unit); // line: fünftel
  }
}

function round(unit) {
  let sum = 0;
  sum ^= half(unit); // line: round half
  sum ^= third(unit); // line: round third
  sum ^= new Shares().fünftel(unit); // line: round fünftel
  return sum;
}

function main(seconds) {
  let sum = 0;
  console.log("ready");
  while (process.cpuUsage().user < seconds * 1e6) {
    sum ^= [100003].map(round)[0]; // line: main
  }
  return sum;
}

if (isMainThread && process.argv[3] === "worker") {
  new Worker(__filename, { argv: [process.argv[2]] });
} else {
  main(Number(process.argv[2]));
}
