// Calls the server. The token stays in the page's own address, so a reload or a new tab has it too.

const token = new URLSearchParams(location.search).get("token") ?? "";

/** The database's name, its time zone and the mode. They are filled in before any screen is drawn. */
export const settings = {};

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function queryOf(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
}

export async function send(method, path, { query = {}, body } = {}) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`${path}?${queryOf(query)}`, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new ApiError(0, "The inspector does not answer. Is adk-memory ui still running?");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, typeof detail === "string" ? detail : `Error ${response.status}`);
}

export async function get(path, query) {
  return (await send("GET", path, { query })).json();
}

/** The calls about one user or shared scope. Ids go in the query, as a browser would rewrite ".." in a path. */
export function apiOf({ app, user, shared }) {
  const raw = (method, path, query, body) =>
    send(method, `/apps/-/users/-/${path}`, { query: { app_name: app, user_id: user, shared, ...query }, body });
  return {
    raw,
    get: async (path, query) => (await raw("GET", path, query)).json(),
    post: async (path, body) => (await raw("POST", path, {}, body)).json(),
  };
}
