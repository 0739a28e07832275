/** An error whose message is meant for the user: it names the cause and the way forward. */
export class WeirflowError extends Error {
  override name = "WeirflowError";
  /** Stable, for programs: `BAD_OPTION`, `UNCLAIMED_STATE`, ... */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** For an error whose stack would say nothing, or is replaced. Taking one costs more than most messages. */
export function withoutStack<E extends Error>(make: () => E): E {
  const limit = Reflect.get(Error, "stackTraceLimit");
  // Under --frozen-intrinsics an assignment would throw.
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return make();
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

/** What one part of the engine tells another, such as that a thread is gone. */
export function signalError(code: string, message: string): WeirflowError {
  return withoutStack(() => new WeirflowError(code, message));
}

/** Marks an error as a server being away. The job waits for it without spending its restart budget. */
export function markOutage<E extends Error>(error: E): E {
  return Object.assign(error, { outage: true });
}

export function isOutage(error: unknown): boolean {
  return (error as { outage?: unknown } | undefined)?.outage === true;
}

/** Marks an error that no restart can cure, so that the job fails at once. */
export function markFatal<E extends Error>(error: E): E {
  return Object.assign(error, { fatal: true, markedBy: "weirflow" });
}

/** An error that no restart can cure, such as a mistake in the job or in how it was started. */
export function refusal(code: string, message: string): WeirflowError {
  return markFatal(new WeirflowError(code, message));
}

/** MySQL's clients, among others, set `fatal` on a lost connection, which a restart does cure. */
export function isFatal(error: unknown): boolean {
  const { fatal, markedBy } = Object(error);
  return fatal === true && markedBy === "weirflow";
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Node reports a refused connection to a name with several addresses as an error with no message.
  const inner = error instanceof AggregateError ? error.errors.map(messageOf).join("; ") : "";
  return error.message || inner || error.name;
}
