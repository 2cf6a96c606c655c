// A profile as the server encodes it (docs/api.md), and the choice of its samples.

/**
 * @typedef {object} Location
 * @property {number} kind
 * @property {number} object
 * @property {number[]} lines pairs of function and line, the outermost first
 */

/**
 * @typedef {object} Profile
 * @property {number} startMs
 * @property {number} durationMs
 * @property {{type: string, unit: string}[]} sampleTypes
 * @property {number} defaultSampleType
 * @property {string[]} comments
 * @property {string[]} objects
 * @property {string[]} buildIds of the objects
 * @property {{name: string, class: string, file: string}[]} functions
 * @property {Location[]} locations
 * @property {number[]} stacks
 * @property {Record<string, string>[]} labelSets
 * @property {{stack: number[], labelSet: number[], values: number[][], timeMs?: number[]}} samples
 */

/** @typedef {{key: string, operator: string, value: string}} Match */

/**
 * @param {string} text KEY=VALUE, KEY!=VALUE, KEY=~PATTERN or KEY!~PATTERN
 * @returns {Match}
 */
export function parseMatch(text) {
  const parts = /^([^=!]+)(=~|!~|!=|=)(.*)$/s.exec(text);
  if (!parts) throw new Error(`'${text}' is no filter; write KEY=VALUE, KEY!=VALUE or KEY=~PATTERN`);
  return { key: parts[1], operator: parts[2], value: parts[3] };
}

/**
 * @param {Match} match
 * @returns {(labels: Record<string, string>) => boolean}
 */
function matcher({ key, operator, value }) {
  const pattern = operator.endsWith("~") ? new RegExp(`^(?:${value})$`) : undefined;
  return (labels) => {
    const actual = Object.hasOwn(labels, key) ? labels[key] : "";
    return (pattern ? pattern.test(actual) : actual === value) !== operator.startsWith("!");
  };
}

/**
 * The index of a sample type, or of the profile's default if it has no such type.
 * @param {Profile} profile
 * @param {string} name
 */
export function findColumn(profile, name) {
  const column = profile.sampleTypes.findIndex(({ type }) => type === name);
  return column < 0 ? profile.defaultSampleType : column;
}

/**
 * Each sample's value in one column, or 0 if the sample is left out.
 * @param {Profile} profile
 * @param {number} column
 * @param {string[]} [matches]
 * @param {import("./state.js").Range} [range] since the profile's start
 */
export function selectValues(profile, column, matches = [], range = undefined) {
  const tests = matches.map((text) => matcher(parseMatch(text)));
  const wanted = profile.labelSets.map((labels) => tests.every((test) => test(labels)));
  const { labelSet, timeMs, values } = profile.samples;
  return new Float64Array(values[column] ?? []).map((value, sample) => {
    const inRange = !range || !timeMs || (timeMs[sample] >= range.from && timeMs[sample] < range.to);
    return inRange && wanted[labelSet[sample]] ? value : 0;
  });
}

/** @type {(values: Float64Array | number[]) => number} */
export function sum(values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/**
 * Every KEY=VALUE among the samples' labels.
 * @param {Profile} profile
 */
export function labelPairs(profile) {
  const pairs = profile.labelSets.flatMap((labels) => Object.entries(labels).map((pair) => pair.join("=")));
  return [...new Set(pairs)];
}
