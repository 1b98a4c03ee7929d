// Write ordering, readiness and deletion rules for orchestrate.
//
// The default export of rules.js is a Plugin, as types.d.ts defines it. Only component.js needs
// WebAssembly, so rules also run under any test runner.
//
// This file and types.d.ts are the API. The other files are its insides, and may change.

/**
 * The key that the object of this name provides. `kind` may carry its group, as in `Deployment.apps`.
 * @param {string} kind
 * @param {string | undefined} namespace
 * @param {string} name
 * @returns {import("./types.js").Key}
 */
export function key(kind, namespace, name) {
  return { key: namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}` };
}

/**
 * A JSON pointer into a body, which the host turns into a file and line.
 * @param {...(string | number)} steps
 * @returns {string}
 */
export function pointer(...steps) {
  return steps.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}
