import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { formatDuration } from "../../base/format.ts";
import type { JobState, JobStatus } from "../../run/status/types.ts";
import { type Act, Actions, fieldsOf } from "./actions.tsx";
import { ask, Refusal, rememberToken, takeTokenFromAddress } from "./api.ts";
import { Graph } from "./graph.tsx";
import { Diagnosis, Tiles } from "./overview.tsx";
import { Checkpoints, DeadLetters, Failures, Hosts, Metrics, Skew, Threads, Watermarks } from "./panels.tsx";
import { State } from "./state.tsx";

const POLL_MS = 1000;
/** For a notice that holds nothing to copy or act on. */
const NOTICE_MS = 6000;

type Link = "connecting" | "live" | "locked" | "lost";

/** The newest status that the job gave. A hidden tab asks for none. */
function useStatus(): { status: JobStatus | undefined; link: Link } {
  const [status, setStatus] = useState<JobStatus>();
  const [link, setLink] = useState<Link>("connecting");
  useEffect(() => {
    const poll = async () => {
      takeTokenFromAddress();
      try {
        if (!document.hidden) {
          setStatus(await ask<JobStatus>("status"));
          setLink("live");
        }
      } catch (error) {
        setLink(error instanceof Refusal && error.code === "BAD_TOKEN" ? "locked" : "lost");
      }
      setTimeout(poll, POLL_MS);
    };
    void poll();
  }, []);
  return { status, link };
}

function Unlock() {
  const [hasTried, setHasTried] = useState(false);
  const unlock = (event: SubmitEvent) => {
    rememberToken(fieldsOf(event).token);
    setTimeout(() => setHasTried(true), 2 * POLL_MS);
  };
  return (
    <main class="unlock">
      <form class="panel" onSubmit={unlock}>
        <h1>This job needs its token</h1>
        <p class="muted">
          Run <code>weirflow dashboard</code> in the job's folder for an address that holds it, or enter it
          here.
        </p>
        <label>
          Token
          <input name="token" type="password" required autocomplete="off" />
        </label>
        <p role="alert">{hasTried && "That is not this job's token."}</p>
        <button type="submit" class="primary">
          Open the dashboard
        </button>
      </form>
    </main>
  );
}

function Dashboard({ status, isLost }: { status: JobStatus; isLost: boolean }) {
  const [notice, setNotice] = useState<{ text: string; isError?: boolean; isPassing?: boolean }>();
  const [ending, setEnding] = useState<JobState>();
  useEffect(() => {
    document.title = `${status.name} · Weirflow`;
  }, [status.name]);

  useEffect(() => {
    if (!notice?.isPassing) return;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  const act: Act = (path, body, describe) => {
    setNotice({ text: "Working on it…" });
    ask<never>(path, body).then(
      (answer) =>
        setNotice({ text: describe(answer), isPassing: path === "kill-worker" || path === "rescale" }),
      (error) => setNotice({ text: messageOf(error), isError: true }),
    );
  };
  const state = ending ?? (isLost ? "unreachable" : status.state);
  const isOver = isLost || ending !== undefined;
  return (
    <>
      <header class="top">
        <img src="icon.svg" alt="Weirflow" width={30} height={30} />
        <h1>{status.name}</h1>
        <span class={`state ${state}`} role="status">
          {state}
        </span>
        <span class="muted facts">
          {isOver
            ? "These are the last figures that it gave."
            : `parallelism ${status.parallelism} · up ${formatDuration(status.time - status.startedAt)}`}
        </span>
        <Actions status={status} act={isOver ? undefined : act} onEnded={setEnding} />
      </header>
      <main class={isOver ? "board over" : "board"}>
        <Diagnosis status={status} />
        <Tiles status={status} />
        <Graph status={status} />
        <Hosts status={status} />
        <Threads status={status} act={isOver ? undefined : act} />
        <Checkpoints status={status} />
        <Skew status={status} />
        <Watermarks status={status} />
        <State status={status} />
        <Failures status={status} />
        <DeadLetters status={status} />
        <Metrics status={status} />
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
  const { status, link } = useStatus();
  if (link === "locked") return <Unlock />;
  if (status) return <Dashboard key={status.startedAt} status={status} isLost={link === "lost"} />;
  return <main class="unlock muted">{link === "lost" ? "The job does not answer." : "Connecting…"}</main>;
}

render(<Page />, document.body);
