declare module "orchestrate:rules/log@1.0.0" {
  const log: { write(level: "debug" | "info" | "warn" | "error", message: string): void };
  export default log;
}

/** What a rule logs is shown by `orchestrate -v`. */
declare var console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;
