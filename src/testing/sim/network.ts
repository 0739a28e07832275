import type { Port } from "../../../actors/host.ts";
import { signalError } from "../../base/errors.ts";
import type { Random } from "../../base/random.ts";
import type { Envelope } from "../../exchange/messages.ts";
import type { Life, World } from "./world.ts";

/** How long things take, in milliseconds. Most are quick, and now and then one straggles. */
export function delayOf(random: Random, typicalMs: number): number {
  const draw = random.next();
  return typicalMs * (draw < 0.97 ? draw : (draw - 0.97) * 700);
}

const TYPICAL_LATENCIES_MS = [0.01, 0.03, 0.1, 0.5];
/** Longer than a restart takes, so that a message can outlive its attempt. */
const JAM_MS = 40;

/** One direction of a link: in order, at a speed of its own. */
class Line {
  readonly #world: World;
  readonly #random: Random;
  readonly #typicalMs: number;
  readonly #jamChance: number;
  #freeAt = 0;

  constructor(world: World, random: Random, jamChance = 0) {
    this.#world = world;
    this.#jamChance = jamChance;
    this.#random = random.fork();
    this.#typicalMs = random.pick(TYPICAL_LATENCIES_MS);
  }

  send(to: Life, arrive: () => void, kind: "work" | "delivery" = "work"): void {
    const random = this.#random;
    const isJammed = this.#jamChance > 0 && random.chance(this.#jamChance);
    const delayMs = isJammed ? JAM_MS * random.next() : delayOf(random, this.#typicalMs);
    this.#freeAt = Math.max(this.#freeAt, this.#world.time + delayMs);
    this.#world.at(this.#freeAt, to, kind, arrive);
  }
}

type Calls = Record<string, (...args: unknown[]) => Promise<unknown>>;

/** Their callers go on without the answer, so only a failure is sent back. */
const UNANSWERED = new Set(["report", "notify", "start", "inject", "abort", "endSource"]);

/** Control calls from one thread to another. As on real threads, those to a dead one reject. */
export function connect<Api extends object>(
  world: World,
  from: Life,
  to: Life,
  target: Api,
  jamChance = 0,
): Api {
  const [out, back] = [new Line(world, from.random, jamChance), new Line(world, from.random)];
  const waiting = new Set<(error: unknown) => void>();
  let isGone = false;
  const gone = () => signalError("THREAD_GONE", "The thread has ended.");
  to.onDeath(() =>
    back.send(from, () => {
      isGone = true;
      for (const reject of waiting) reject(gone());
    }),
  );
  const call = (method: string, args: unknown[]) =>
    new Promise((resolve, reject) => {
      if (!from.isAlive) return;
      if (isGone) return reject(gone());
      if (!UNANSWERED.has(method)) waiting.add(reject);
      const reply = (settle: (outcome: unknown) => void) => (outcome: unknown) => {
        if (!to.isAlive) return;
        back.send(from, () => {
          waiting.delete(reject);
          settle(outcome);
        });
      };
      out.send(to, () => {
        try {
          (target as Calls)
            [method](...args)
            .then(UNANSWERED.has(method) ? undefined : reply(resolve), reply(reject));
        } catch (error) {
          reply(reject)(error);
        }
      });
    });
  return new Proxy({} as Api, {
    get: (_, method: string) => (method === "then" ? undefined : (...args: unknown[]) => call(method, args)),
  });
}

/** One end of a link between two workers, before and after a worker has opened it. */
export class PortEnd {
  readonly #line: Line;
  readonly #early: Envelope[] = [];
  #peer!: PortEnd;
  #receive: ((envelope: Envelope) => void) | undefined;
  #life: Life | undefined;
  #isClosed = false;

  private constructor(line: Line) {
    this.#line = line;
  }

  static pair(world: World, random: Random): [PortEnd, PortEnd] {
    const [a, b] = [new PortEnd(new Line(world, random)), new PortEnd(new Line(world, random))];
    [a.#peer, b.#peer] = [b, a];
    return [a, b];
  }

  open(life: Life): Port {
    this.#life = life;
    return {
      post: (envelope) => {
        if (life.isAlive && !this.#isClosed) this.#peer.#accept(envelope);
      },
      listen: (receive) => {
        this.#receive = receive;
        for (const envelope of this.#early.splice(0)) this.#accept(envelope);
      },
      poll() {},
      close: () => {
        this.#isClosed = true;
      },
    };
  }

  #accept(envelope: Envelope): void {
    const receive = this.#receive;
    if (!receive) this.#early.push(envelope);
    else {
      const kind = envelope.kind === "peer" ? "work" : "delivery";
      this.#line.send(this.#life as Life, () => this.#isClosed || receive(envelope), kind);
    }
  }
}
