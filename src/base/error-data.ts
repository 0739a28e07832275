import { inspect } from "node:util";
import { messageOf, WeirflowError, withoutStack } from "./errors.ts";

/** An error as it crosses threads. Structured cloning would drop its code, marks and cause. */
export interface ErrorData {
  name: string;
  message: string;
  stack: string | undefined;
  fields: Record<string, string | number | boolean>;
  cause: ErrorData | undefined;
}

const MAX_CAUSES = 5;

export function toErrorData(thrown: unknown, depth = 0): ErrorData {
  const error = Object(thrown) as Partial<Error>;
  if (typeof error.message !== "string") {
    const message = typeof thrown === "string" ? thrown : inspect(thrown);
    return { name: "Error", message, stack: undefined, fields: {}, cause: undefined };
  }
  const simple = Object.entries(error).filter(([, value]) =>
    ["string", "number", "boolean"].includes(typeof value),
  );
  return {
    name: String(error.name ?? "Error"),
    message: error.message || messageOf(error),
    stack: typeof error.stack === "string" ? error.stack : undefined,
    fields: Object.fromEntries(simple) as ErrorData["fields"],
    cause:
      error.cause === undefined || depth === MAX_CAUSES ? undefined : toErrorData(error.cause, depth + 1),
  };
}

export function fromErrorData({ name, message, stack, fields, cause }: ErrorData): Error {
  const options = cause && { cause: fromErrorData(cause) };
  const ours = name === "WeirflowError" || name === "ValueError";
  const error = withoutStack(() =>
    ours ? new WeirflowError(String(fields.code), message, options) : new Error(message, options),
  );
  Object.defineProperty(error, "name", {
    value: name,
    writable: true,
    configurable: true,
    enumerable: false,
  });
  return Object.assign(error, fields, { stack: stack ?? `${name}: ${message}` });
}
