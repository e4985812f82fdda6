// Requests to the program. Its addresses are relative, so they carry the token that is in the page's own.

export class RequestError extends Error {
  /** The status is 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function address(name, query = {}) {
  return `api/${name}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

export const get = (name, query) => send(address(name, query));
export const post = (name, body) => send(`api/${name}`, { method: "POST", body: JSON.stringify(body) });

async function send(url, options) {
  const unanswered = () => Promise.reject(new RequestError("lineament label does not answer", 0));
  const response = await fetch(url, options).catch(unanswered);
  const text = await response.text().catch(unanswered);
  if (!response.ok) throw new RequestError(text, response.status);
  return JSON.parse(text);
}
