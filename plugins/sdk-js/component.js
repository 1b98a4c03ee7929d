// The module that is built into a component: it serves the WIT interfaces from rules.js.

import log from "orchestrate:rules/log@1.0.0";

import rules from "../rules.js";
import * as answers from "./answers.js";
import { batch, observation } from "./questions.js";

/** @import { Json, Plugin, Query } from "./types.js" */

/** @type {Plugin} */
const plugin = rules;

// Made while building, so that a fault in it stops the build.
const descriptor = answers.descriptor(plugin);

/** @type {(level: "debug" | "info" | "warn" | "error") => (...values: unknown[]) => void} */
function logger(level) {
  /** @type {(value: unknown) => string} */
  const show = (value) => (typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value));
  return (...values) => log.write(level, values.map(show).join(" ").toWellFormed());
}

globalThis.console = {
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
};

/**
 * The message, with the innermost line of the author's own files.
 * @param {unknown} error
 * @returns {string}
 */
function explain(error) {
  if (!(error instanceof Error)) {
    return `a rule threw ${String(error)}`;
  }
  const places = (error.stack ?? "").match(/[^\s(/][^\s(]*\.m?js:\d+/g) ?? [];
  const own = places.find((place) => !place.startsWith("sdk/"));
  return `${error.name}${own ? ` at ${own}` : ""}: ${error.message}`;
}

/**
 * @template Question
 * @param {(head: Json, given: Json, unanswered: Map<string, Query>) => Question} read
 * @param {(question: Question) => unknown} answer
 * @returns {(head: Json, given: Json) => Json}
 */
function serve(read, answer) {
  /** @type {(head: Json, given: Json) => Json} */
  const reply = (head, given) => {
    /** @type {Map<string, Query>} */
    const unanswered = new Map();
    try {
      const val = answer(read(head, given, unanswered));
      // A rule that caught a lookup's exception has answered without knowing.
      if (unanswered.size === 0) {
        return val ? { tag: "answer", val } : { tag: "no-opinion" };
      }
    } catch (error) {
      if (unanswered.size === 0) {
        throw error;
      }
    }
    return { tag: "ask", val: [...unanswered.values()].map(answers.query) };
  };
  return (head, given) => {
    try {
      return reply(head, given);
    } catch (error) {
      // A thrown string becomes the function's error result.
      throw explain(error).toWellFormed();
    }
  };
}

/**
 * @template Answer
 * @param {Answer | undefined} opinion
 * @param {(opinion: Answer) => Json} convert
 * @returns {Json | undefined}
 */
function ifAny(opinion, convert) {
  return opinion ? convert(opinion) : undefined;
}

export const describe = { describe: () => descriptor };
export const ordering = { orderResources: serve(batch, (it) => answers.order(plugin.order?.(it) ?? [])) };
export const handling = { handleResources: serve(batch, (it) => Array.from(plugin.handle?.(it) ?? [], answers.instruction)) };
export const policy = { checkResources: serve(batch, (it) => Array.from(plugin.check?.(it) ?? [], answers.finding)) };
export const readiness = { assess: serve(observation, (it) => ifAny(plugin.assess?.(it), answers.verdict)) };
export const deletion = { review: serve(observation, (it) => ifAny(plugin.review?.(it), answers.ruling)) };
export const diagnosis = { diagnose: serve(observation, (it) => ifAny(plugin.diagnose?.(it), answers.cause)) };
