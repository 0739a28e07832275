import type { StepStatus } from "../../run/status/types.ts";

/** In pixels. A chain is a card, with a line for each way in and a row for each step. */
export const CARD = { width: 250, head: 44, port: 20, row: 46, detail: 16, gapX: 48, gapY: 18 };
/** Between edges that run side by side under the cards. */
const LANE = 9;

/** A way into a chain. Its label is in the card, so no two labels can meet. */
export interface Port {
  from: string;
  label: string;
  isMessages: boolean;
}

export interface Card {
  steps: StepStatus[];
  ports: Port[];
  column: number;
  left: number;
  top: number;
  height: number;
}

export interface Edge {
  from: Card;
  to: Card;
  isMessages: boolean;
  path: string;
  end: [x: number, y: number];
}

const OUTPUT_NAMES: Record<string, string> = {
  $late: "late records",
  "$late-right": "late right records",
  "$timed-out": "timed-out matches",
};

export function nameOfInput({ from, output }: StepStatus["inputs"][number]): string {
  return output === undefined ? from : `${OUTPUT_NAMES[output] ?? `side output ${output}`} of ${from}`;
}

function portsOf(head: StepStatus, steps: StepStatus[]): Port[] {
  const records = head.inputs.map((input) => ({
    from: input.from,
    label: `from ${nameOfInput(input)}, ${input.routing === "key" ? "by key" : input.routing}`,
    isMessages: false,
  }));
  // Every address may send to itself, so that is not drawn.
  const messages = steps.flatMap(({ id: from, sendsTo }) =>
    sendsTo
      .filter(({ to }) => to === head.id && to !== from)
      .map(({ isCycle }) => ({
        from,
        label: `${isCycle ? "cycle: " : ""}messages from ${from}`,
        isMessages: true,
      })),
  );
  return [...records, ...messages];
}

const total = (numbers: number[]) => numbers.reduce((sum, number) => sum + number, 0);

/** Each chain stands one column after the last that feeds it. */
export function layOut(steps: StepStatus[], heightOf: (step: StepStatus) => number) {
  const cards: Card[] = [];
  const bottoms: number[] = [];
  const cardOf = (id: string) => cards.find((card) => card.steps.some((step) => step.id === id));
  for (const head of steps) {
    if (cardOf(head.id)) continue;
    const ports = portsOf(head, steps);
    const column = Math.max(-1, ...ports.map(({ from }) => cardOf(from)?.column ?? -1)) + 1;
    const members = steps.filter(({ chain }) => chain === head.chain);
    const top = bottoms[column] ?? 0;
    const height = CARD.head + ports.length * CARD.port + total(members.map(heightOf));
    const left = CARD.gapX / 2 + column * (CARD.width + CARD.gapX);
    cards.push({ steps: members, ports, column, left, top, height });
    bottoms[column] = top + height + CARD.gapY;
  }

  const edges = cards.flatMap((to) =>
    to.ports.map(({ from: id, isMessages }, at): Edge => {
      const from = cardOf(id) as Card;
      const row = from.steps.findIndex((step) => step.id === id);
      const x1 = from.left + CARD.width;
      const y1 = from.top + from.height - total(from.steps.slice(row).map(heightOf)) + CARD.row / 2;
      const [x2, y2] = [to.left - 7, to.top + CARD.head + (at + 0.5) * CARD.port];
      const edge = { from, to, isMessages, end: [x2, y2] as Edge["end"] };
      const middle = (x1 + x2) / 2;
      if (to.column === from.column + 1)
        return { ...edge, path: `M${x1},${y1} C${middle},${y1} ${middle},${y2} ${x2},${y2}` };
      // It skips columns, or goes back, in a lane of its own under all that it passes.
      const [first, last] =
        to.column > from.column ? [from.column + 1, to.column - 1] : [to.column, from.column];
      const lane = Math.max(...bottoms.slice(first, last + 1)) - LANE;
      bottoms.fill(lane + 2 * LANE, first, last + 1);
      const aside = 8 + ((lane / LANE) % 3) * 3;
      return { ...edge, path: `M${x1},${y1} h${aside} V${lane} H${x2 - aside} V${y2} H${x2}` };
    }),
  );
  return { cards, edges, width: bottoms.length * (CARD.width + CARD.gapX), height: Math.max(...bottoms) };
}
