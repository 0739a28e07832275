import type { ComponentChildren } from "preact";
import { formatShare } from "../../base/format.ts";

export function Panel(props: {
  title: string;
  aside?: ComponentChildren;
  wide?: boolean;
  children: ComponentChildren;
}) {
  return (
    <section class={props.wide ? "panel wide" : "panel"} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <div class="controls muted">{props.aside}</div>
      </header>
      {props.children}
    </section>
  );
}

/** What is too large for its panel scrolls, by keyboard too. */
export function Scroller({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it
    <figure class="scroller" aria-label={label} tabIndex={0}>
      {children}
    </figure>
  );
}

/** A heading that starts with # is of numbers, and is set to the right. */
export function Table({ label, head, rows }: { label: string; head: string[]; rows: ComponentChildren[][] }) {
  const align = (column: number) => (head[column].startsWith("#") ? "number" : undefined);
  return (
    <Scroller label={label}>
      <table>
        <thead>
          <tr>
            {head.map((name, column) => (
              <th scope="col" class={align(column)}>
                {name.replace("#", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {row.map((cell, column) => (
                <td class={align(column)}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

/** A cell that wraps, however long its names are, so that the figures beside it stay in view. */
export function Name({ children, note }: { children: ComponentChildren; note?: ComponentChildren }) {
  return (
    <span class="name">
      <span>{children}</span> <small>{note}</small>
    </span>
  );
}

export function LoadBar({ busy, backpressured = 0 }: { busy: number; backpressured?: number }) {
  const label = `${formatShare(busy)}${backpressured >= 0.005 ? `, ${formatShare(backpressured)} backpressured` : ""}`;
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      <span class="busy" style={{ width: formatShare(busy) }} />
      <span class="backpressured" style={{ width: formatShare(backpressured) }} />
    </span>
  );
}

export function Legend() {
  return (
    <span class="legend">
      <i class="busy" /> busy <i class="backpressured" /> backpressured <i /> idle
    </span>
  );
}

export function Choice<Name extends string>(props: {
  label: string;
  names: string[];
  chosen: Name;
  onChoose(name: Name): void;
}) {
  return (
    <fieldset class="choice" aria-label={props.label}>
      {props.names.map((name) => (
        <button
          type="button"
          class="small"
          aria-pressed={name === props.chosen}
          onClick={() => props.onChoose(name as Name)}
        >
          {name}
        </button>
      ))}
    </fieldset>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}
