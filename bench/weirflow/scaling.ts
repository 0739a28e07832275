// A job for each feature, in which the keys, and so the state, grow with the records.
import { join } from "node:path";
import {
  collect,
  counting,
  defineJob,
  type Flow,
  fromArray,
  fromIterable,
  generate,
  type KeyedContext,
  type Stream,
  session,
  sliding,
  tumbling,
} from "weirflow";
import { readCsv, readJsonLines, writeCsv, writeJsonLines } from "weirflow/files";
import { type Click, click, mix, timeOf } from "./inputs.ts";
import { digest, timed, total } from "./steps.ts";

class Feature {
  readonly flow: Flow;
  readonly records: number;
  readonly dir: string;

  constructor(flow: Flow, records: number, dir: string) {
    this.flow = flow;
    this.records = records;
    this.dir = dir;
  }

  readonly click = (index: number): Click => click(index, mix(index) % Math.ceil(this.records / 10));

  clicks(id = "clicks", count = this.records): Stream<Click> {
    return this.flow.from(id, generate({ count, make: this.click }));
  }

  /** Two streams with event time, in which each record has one partner. */
  pairs() {
    const [left, right] = ["left", "right"].map((id) =>
      this.clicks(id, this.records / 2)
        .withEventTime(`${id}-clock`, { timestamp: (click) => click.at, delay: 100 })
        .keyBy((click) => click.id),
    );
    return { left, right };
  }

  timedByUser() {
    return timed(this.clicks()).keyBy((click) => click.user);
  }
}

const amounts = total((click: Click) => click.amount);

function keep(feature: Feature, declare: (ctx: KeyedContext<number, number>) => (click: Click) => void) {
  return feature
    .clicks()
    .keyBy((click) => click.user)
    .process<number>("keep", (ctx) => {
      const store = declare(ctx);
      return {
        onRecord(click) {
          store(click);
          ctx.emit(click.id);
        },
      };
    });
}

function keyedState(feature: Feature) {
  return keep(feature, ({ keyedState }) => {
    const last = keyedState.value<Click>("last");
    const amounts = keyedState.list<number>("amounts");
    const kinds = keyedState.map<string, number>("kinds");
    return (click) => {
      last.update(click);
      amounts.add(click.amount);
      kinds.put(click.kind, click.id);
    };
  });
}

const features: Record<string, (feature: Feature) => Stream<unknown>> = {
  "keyed-state": keyedState,
  "one-key": (feature) =>
    feature
      .clicks()
      .keyBy(() => 0)
      .process<number>("keep", (ctx) => {
        const [list, map] = [ctx.keyedState.list<number>("list"), ctx.keyedState.map<number, number>("map")];
        return {
          onRecord({ id, amount }) {
            list.add(amount);
            map.put(id, amount);
          },
          onEnd: () => ctx.forEachKey(() => ctx.emit(list.get().length)),
        };
      }),
  ttl: (feature) =>
    keep(feature, ({ keyedState }) => {
      const seen = keyedState.map<number, number>("seen", { ttl: { after: 100 } });
      return (click) => seen.put(click.id, click.amount);
    }),
  "operator-state": (feature) =>
    feature.clicks().process<number>("keep", (ctx) => {
      const amounts = ctx.operatorState.list<number>("amounts");
      return { onRecord: (click) => amounts.add(click.amount), onEnd: () => ctx.emit(amounts.get().length) };
    }),
  broadcast: (feature) =>
    feature
      .clicks()
      .connect(feature.clicks("rules", feature.records / 10).broadcast())
      .process<number>(
        "match",
        (ctx) => {
          const rules = ctx.broadcastState.map<number, number>("rules");
          return {
            onRecord: (click) => ctx.emit(rules.get(click.user) ?? 0),
            onBroadcast: (rule) => rules.put(rule.id, rule.amount),
          };
        },
        { waitForBroadcast: true },
      ),
  timers: (feature) =>
    feature.timedByUser().process<number>("remind", (ctx) => ({
      onRecord: (click) => ctx.timers.eventTime.set(click.at + 3_600_000),
      onTimer: (time) => ctx.emit(time),
    })),
  windows: (feature) => {
    const clicks = feature.timedByUser();
    const span = Math.ceil(feature.records / 100);
    const kinds = [tumbling(span), sliding(4 * span, span), session(span), counting(2)];
    const [first, ...others] = kinds.map((kind, n) => clicks.window(kind).aggregate(`sum-${n}`, amounts));
    return first.union(...others);
  },
  joins: (feature) => {
    const { left, right } = feature.pairs();
    return left
      .intervalJoin("interval", right, { lower: "-1s", upper: "1s" }, (click) => click.id)
      .union(
        left.windowJoin("window", right, { window: tumbling("1s") }, (click) => click.id),
        left.enrich("enrich", right, (click) => click.id),
      );
  },
  // Nine records in ten are late.
  "dead-letters": (feature) =>
    feature
      .clicks()
      .withEventTime("clock", { timestamp: ({ id }) => (id % 20 < 2 ? timeOf(id) : 0) })
      .keyBy((click) => click.user)
      .window(tumbling("1s"))
      .aggregate("sum", amounts),
  async: (feature) => feature.clicks().mapAsync("call", async (click) => click.id),
  "array-to-collect": (feature) => {
    const clicks = Array.from({ length: feature.records }, (_, index) => feature.click(index));
    const read = feature.flow.from("clicks", fromArray(clicks));
    read.to("kept", collect());
    return read;
  },
  journal: ({ flow, records, click }) =>
    flow.from(
      "clicks",
      fromIterable(function* () {
        for (let index = 0; index < records; index++) yield click(index);
      }),
    ),
  csv: ({ flow, dir }) => {
    const rows = flow.from("rows", readCsv(join(dir, "input"), { columns: { amount: "number" } }));
    rows.to("out", writeCsv(join(dir, "output")));
    return rows;
  },
  "many-files": ({ flow, dir }) => {
    const rows = flow.from("rows", readJsonLines<Click>(join(dir, "input")));
    rows.to("out", writeJsonLines(join(dir, "output"), { partitionBy: ({ id }) => Math.floor(id / 100) }));
    return rows;
  },
  // For the last two, the size is a number of steps or of subtasks.
  "many-steps": ({ flow, records: steps }) => {
    let clicks = new Feature(flow, 2000, "").clicks();
    for (let step = 0; step < steps; step++)
      clicks = clicks.keyBy((click) => click.user).reduce(`last-${step}`, (_, click) => click);
    return clicks;
  },
  parallelism: ({ flow }) =>
    new Feature(flow, 20_000, "")
      .clicks()
      .keyBy((click) => click.user)
      .aggregate("sum", amounts)
      .global(),
};

// From the command, every argument is text.
export default defineJob("scaling", (flow, args: { job: string; records: number | string; dir: string }) =>
  digest(features[args.job](new Feature(flow, Number(args.records), args.dir)), () => 1),
);
