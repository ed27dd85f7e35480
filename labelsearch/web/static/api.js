export const thumbnailUrl = (id, size = "small") => `api/images/${id}/thumbnail?size=${size}`;
export const labelsUrl = (id) => `api/images/${id}/labels`;

// GET, or POST if there is a body. A failure's error carries the server's own fields.
export async function call(route, body, signal) {
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  let response;
  try {
    response = await fetch(`api/${route}`, { ...post, signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server does not answer. Is it still running?");
  }
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(problem.detail), problem);
}
