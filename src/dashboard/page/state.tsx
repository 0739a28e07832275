import { useRef, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { formatNumber } from "../../base/format.ts";
import type { JobStatus, LookUp, StateMatch } from "../../run/status/types.ts";
import { fieldsOf } from "./actions.tsx";
import { ask } from "./api.ts";
import { Empty, Name, Panel, Scroller, Table } from "./parts.tsx";

type Query = { step: string; state: string; key: string };

/** The engine's own states start with a "$". */
const nameOf = (state: string) =>
  state.startsWith("$") ? `built-in ${state.slice(1).replaceAll("-", " ")}` : <code>{state}</code>;

export function State({ status: { steps, actors } }: { status: JobStatus }) {
  const [result, setResult] = useState<string | (LookUp & { query: Query })>();
  const newest = useRef(0);
  const states = steps.flatMap(({ id, states }) => states.map((state) => ({ step: id, ...state })));
  const queryable = states.filter((state) => state.queryable);

  const lookUp = async (query: Query, offset = 0) => {
    const number = ++newest.current;
    setResult("Looking…");
    const answer = await ask<LookUp>(
      `state?${new URLSearchParams({ ...query, offset: String(offset) })}`,
    ).then((found) => ({ ...found, query }), messageOf);
    if (number === newest.current) setResult(answer);
  };
  const submit = (event: SubmitEvent) => {
    const { state, key } = fieldsOf(event);
    const [step, name] = JSON.parse(state);
    void lookUp({ step, state: name, key });
  };

  return (
    <Panel title="State" aside={queryable.length > 0 && "a look-up is live, not from a checkpoint"}>
      {queryable.length > 0 && (
        <form class="look-up" onSubmit={submit}>
          <select name="state" aria-label="State to look in">
            {queryable.map(({ step, name }) => (
              <option value={JSON.stringify([step, name])}>{`${step} / ${name}`}</option>
            ))}
          </select>
          <input name="key" aria-label="Key" placeholder="Key: ada, 42 or [ 'eu', 7 ]" autocomplete="off" />
          <button type="submit">Look up</button>
        </form>
      )}
      <output>
        {typeof result === "string" && <pre>{result}</pre>}
        {typeof result === "object" && result.matches.length === 0 && (
          <pre>It holds nothing for {result.tried.join(" or ")}.</pre>
        )}
        {typeof result === "object" &&
          result.matches.map((match) => (
            <Match match={match} turnTo={(offset) => lookUp(result.query, offset)} />
          ))}
      </output>
      {states.length === 0 ? (
        <Empty>{actors.length === 0 ? "It has not been measured." : "The job keeps no state."}</Empty>
      ) : (
        <Table
          label="State sizes"
          head={["State", "#Entries"]}
          rows={states.map(({ step, name, entries }) => [
            <Name note={`of ${step}`}>{nameOf(name)}</Name>,
            formatNumber(entries),
          ])}
        />
      )}
    </Panel>
  );
}

function Match({ match, turnTo }: { match: StateMatch; turnTo(offset: number): void }) {
  const { offset = 0, size = 0, total = 0 } = match.page ?? {};
  const turn = (name: string, to: number) => (
    <button type="button" class="small" disabled={to < 0 || to >= total} onClick={() => turnTo(to)}>
      {name}
    </button>
  );
  return (
    <>
      {total > size && (
        <p class="controls muted">
          Items {formatNumber(offset + 1)} to {formatNumber(Math.min(total, offset + size))} of{" "}
          {formatNumber(total)} {turn("Previous", offset - size)} {turn("Next", offset + size)}
        </p>
      )}
      {match.entry === null && <p class="muted">It is large, so only a part is shown.</p>}
      <Scroller label="The key's value">
        <pre>{`${match.keyText}: ${match.valueText}`}</pre>
      </Scroller>
    </>
  );
}
