// Requests to the server that sent the page. docs/api.md describes them.

/** @typedef {Record<string, string | number | string[] | undefined>} Parameters empty ones are left out */

const token = new URLSearchParams(location.search).get("token") ?? "";

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {Parameters} parameters
 * @param {AbortSignal} [signal]
 */
export async function request(path, parameters, signal) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(parameters))
    for (const item of [value].flat()) if (item) query.append(key, `${item}`);
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/v1/${path}?${query}`, { headers, signal }).catch(() => {
    throw new ApiError("the server does not answer; check that everprof and any ssh tunnel still run", 0);
  });
  if (!response.ok) throw new ApiError((await response.text()).trim(), response.status);
  return response;
}

/** @type {(path: string, parameters: Parameters, signal?: AbortSignal) => Promise<any>} */
export const getJson = async (path, parameters, signal) => (await request(path, parameters, signal)).json();

/**
 * A pprof file, with the name that the server gives it.
 * @param {string} path
 * @param {Parameters} parameters
 */
export async function getFile(path, parameters) {
  const response = await request(path, parameters);
  const name = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  return { blob: await response.blob(), name: name ?? "profile.pb.gz" };
}

/**
 * @param {import("./state.js").Range} range
 * @returns {Parameters}
 */
export function rangeParameters({ from, to }) {
  return { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
}
