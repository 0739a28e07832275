import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import type { JobStatus } from "../../run/status/types.ts";
import { type Act, Actions, fieldsOf } from "./actions.tsx";
import { ask, hasToken, rememberToken } from "./api.ts";
import { type Condition, conditionOf } from "./condition.ts";
import { clock, elapsed } from "./format.ts";
import { Graph } from "./graph.tsx";
import { History } from "./history.tsx";
import { Diagnosis, Tiles } from "./overview.tsx";
import {
  Checkpoints,
  Failures,
  Hosts,
  Metrics,
  Savepoints,
  Skew,
  Splits,
  Threads,
  Watermarks,
} from "./panels.tsx";
import { useContact } from "./polling.ts";
import { DeadLetters, Records } from "./records.tsx";
import { State } from "./state.tsx";

/** For a notice that holds nothing to copy or act on. */
const NOTICE_MS = 6000;
const WRONG_TOKEN = "That is not this job's token.";

function Unlock() {
  const [error, setError] = useState(hasToken() ? WRONG_TOKEN : undefined);
  const unlock = (event: SubmitEvent) => {
    rememberToken(fieldsOf(event).token);
    setError(undefined);
    ask("status").catch((error) => setError(error.code === "BAD_TOKEN" ? WRONG_TOKEN : messageOf(error)));
  };
  return (
    <main class="unlock">
      <form class="panel" onSubmit={unlock}>
        <h1>This job needs its token</h1>
        <p class="muted">
          Run <code>weirflow dashboard</code> in the job's folder, and open the address that it prints. Or
          paste that address, or the token, here.
        </p>
        <label>
          Token
          <input name="token" type="password" required autocomplete="off" />
        </label>
        <p role="alert">{error}</p>
        <button type="submit" class="primary">
          Open the dashboard
        </button>
      </form>
    </main>
  );
}

function Dashboard({ status, condition }: { status: JobStatus; condition: Condition }) {
  const [notice, setNotice] = useState<{ text: string; isError?: boolean; isPassing?: boolean }>();
  const { label, tone, staleSince, hasEnded, verdict } = condition;
  const isLive = verdict === undefined;
  useEffect(() => {
    document.title = `${status.name}${label === "running" ? "" : ` (${label})`} · Weirflow`;
  }, [status.name, label]);

  useEffect(() => {
    if (!notice?.isPassing) return;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  const act: Act = (path, body, describe) => {
    setNotice({ text: "Working on it…" });
    ask<never>(path, body).then(
      (answer) => setNotice({ text: describe(answer), isPassing: path !== "savepoint" }),
      (error) => setNotice({ text: messageOf(error), isError: true }),
    );
  };
  return (
    <>
      <header class="top">
        <img src="icon.svg" alt="Weirflow" width={30} height={30} />
        <h1>{status.name}</h1>
        <span class={`state ${tone}`} role="status">
          {label}
        </span>
        <span class="muted facts">
          {staleSince !== undefined
            ? `${hasEnded ? "These are its last" : "Stale: these are the last known"} figures, from ${clock(staleSince)}.`
            : `parallelism ${status.parallelism} · up ${elapsed(status.time - status.startedAt)}`}
        </span>
        <Actions status={status} act={isLive ? act : undefined} />
      </header>
      <main class={staleSince === undefined ? "board" : "board stale"}>
        <Diagnosis status={status} condition={condition} />
        <Tiles status={status} isLive={isLive} />
        <Graph status={status} />
        <History isLive={isLive} />
        <Hosts status={status} />
        <div class="column">
          <Splits status={status} />
          <Threads status={status} act={isLive ? act : undefined} />
          <Records status={status} isLive={isLive} />
          <Skew status={status} />
          <Watermarks status={status} />
        </div>
        <div class="column">
          <Failures status={status} />
          <Checkpoints status={status} />
          <Savepoints status={status} />
          <State status={status} />
          <DeadLetters status={status} />
          <Metrics status={status} />
        </div>
      </main>
      <div role="alert">
        {notice && (
          <p class={notice.isError ? "notice error" : "notice"}>
            {notice.text}
            <button type="button" class="small" onClick={() => setNotice(undefined)}>
              Dismiss
            </button>
          </p>
        )}
      </div>
    </>
  );
}

function Page() {
  const contact = useContact();
  const { status, trouble, waitedMs } = contact;
  if (trouble === "locked") return <Unlock />;
  if (status)
    return <Dashboard key={status.startedAt} status={status} condition={conditionOf(status, contact)} />;
  return (
    <main class="unlock muted">{trouble || waitedMs > 0 ? "The job does not answer." : "Connecting…"}</main>
  );
}

render(<Page />, document.body);
