import { Backpressure } from "../../src/base/backpressure.ts";
import { Gate, type GateOptions } from "../../src/exchange/gate.ts";
import type { InputTarget } from "../../src/exchange/input.ts";
import type { ChannelMessage } from "../../src/exchange/messages.ts";
import { Outlet, type OutletOptions } from "../../src/exchange/outlet.ts";
import type { Routing } from "../../src/exchange/routing.ts";
import type { Combiner } from "../../src/operators/combiner/combiner.ts";
import type { OperatorDefinition } from "../../src/operators/operator.ts";
import type { SourceInput } from "../../src/operators/source-input.ts";
import { MAIN_OUTPUT, type Step } from "../../src/plan/graph.ts";
import { shuffleInto } from "../../src/plan/in-flight.ts";
import type { StatelessLogic } from "../../src/plan/logic.ts";
import { type Link, type PlanNode, runPasses } from "../../src/plan/passes.ts";
import { type MessageEdge, type PlannedEdge, peersOn } from "../../src/plan/plan.ts";
import { feedsClock } from "../../src/plan/upstream.ts";
import { combinedEntrance, prepareCombiner } from "./combining.ts";
import { FusedRun, type Stage } from "./fused.ts";
import {
  chainedEntrance,
  checked,
  edgeEntrance,
  entrance,
  fork,
  forkWatermarks,
  type Receiver,
  watermarkEntrance,
} from "./links.ts";
import { MessageReceiver, MessageSender } from "./messaging.ts";
import { SharingCheck } from "./sharing-check.ts";
import { type Outputs, type StepOwner, StepRuntime } from "./step-runtime.ts";

export type Signals = Pick<InputTarget, "barrier" | "caughtUp" | "end">;

export type CreateOutlet = (receivers: OutletOptions["receivers"]) => Outlet;

/** The ways into a step, or into a run of fused ones. Records must wait while `holder` is held. */
type Opened = Pick<InputTarget, "pushes" | "watermark"> & { holder: StepRuntime | undefined };

/** Builds one subtask of a chain: its steps, the links between them, and its ends of the edges. */
export class Chain {
  /** Each before the steps that it feeds. It grows while the chain opens. */
  readonly steps: StepRuntime[] = [];
  readonly outlets: Outlet[] = [];
  readonly sender: MessageSender;
  /** If its first step has an address. */
  receiver: MessageReceiver | undefined;
  /** By edge. */
  readonly combiners = new Map<number, Combiner>();
  readonly #outletsByEdge = new Map<number, Outlet>();
  /** By step, and by its input. */
  readonly #entrances: Receiver[][] = [];
  readonly #owner: StepOwner;
  readonly #head: PlanNode;

  constructor(owner: StepOwner, chain: number) {
    const { graph, deployment } = owner.thread;
    this.#owner = owner;
    this.sender = new MessageSender(owner, (edge, routing, backpressure) =>
      this.#openOutlet(edge, routing, true, backpressure),
    );
    this.#head = runPasses(graph, deployment.plan)[deployment.plan.chains[chain].steps[0]];
  }

  /** Rises with each record that enters a step or leaves the chain. */
  get traffic(): number {
    const lanes = this.outlets.flatMap((outlet) => outlet.lanes);
    const left = lanes.reduce((sum, lane) => sum + lane.sent + lane.count, 0);
    return this.steps.reduce((sum, step) => sum + step.records, left);
  }

  /** Sends what waits only for its batch to fill. */
  flush(): void {
    for (const combiner of this.combiners.values()) if (combiner.isPrompt) combiner.flush();
    for (const outlet of this.outlets) outlet.flushIfDue();
  }

  /** Sends a message over every edge, after all records so far. */
  sendAll(message: ChannelMessage): void {
    if (message.kind === "barrier") this.sender.beforeBarrier();
    for (const combiner of this.combiners.values())
      message.kind === "end" ? combiner.stop() : combiner.flush();
    for (const outlet of this.outlets) outlet.sendAll(message);
  }

  /** Its source's splits may be read in blocks, on any thread. */
  get sharesBlocks(): boolean {
    return this.#head.inBlocks === true;
  }

  flushCombiners(): void {
    for (const combiner of this.combiners.values()) combiner.flush();
  }

  outletOf(edge: number): Outlet {
    return this.#outletsByEdge.get(edge) as Outlet;
  }

  entranceOf(step: number, input: number): Receiver {
    return this.#entrances[step][input];
  }

  /** Opens all that follows its source, and gives the way in. */
  async openHead(): Promise<Omit<InputTarget, keyof Signals> & { outputs: Outputs }> {
    const head = this.#add(this.#head.step, undefined);
    const outputs = await this.#openOutputs(head, this.#head);
    const pushes = [entrance(head, outputs.emit)];
    return { pushes, watermark: outputs.emitWatermark, backpressure: head.backpressure, outputs };
  }

  async openFromSource(source: SourceInput, signals: Signals): Promise<void> {
    const { outputs, ...target } = await this.openHead();
    const [head] = this.steps;
    await this.openStep(head, () =>
      source.open(head.context(outputs), { ...target, ...signals }, head.hadEnded),
    );
  }

  async openFromEdges(signals: Signals, isOverdue: GateOptions["isOverdue"]): Promise<Gate> {
    const backpressure = new Backpressure(undefined, this.#owner, () => {});
    const { pushes, watermark } = await this.#openNode(this.#head, backpressure);
    const gate = this.#openGate(this.#head.step, isOverdue);
    gate.connect({ pushes, watermark, backpressure, ...signals }, this.steps[0].state);
    const messages = this.steps[0].operator?.messages;
    if (messages) this.receiver = new MessageReceiver(this.#owner, this.steps[0], messages, backpressure);
    return gate;
  }

  #add(step: Step, upstream: Backpressure | undefined): StepRuntime {
    const runtime = new StepRuntime(step, upstream, this.#owner);
    this.steps.push(runtime);
    return runtime;
  }

  /** Downstream steps open first, so that each step's `emit` is final when the step is made. */
  async #openNode(node: PlanNode, upstream: Backpressure): Promise<Opened> {
    const definition = this.operatorOf(node);
    if (!definition) return this.#openRun(node, upstream);
    const runtime = this.#add(node.step, upstream);
    const outputs = await this.#openOutputs(runtime, node);
    await this.openStep(runtime, async () => {
      runtime.operator = await this.#owner.watch(
        Promise.resolve(definition.create(runtime.context(outputs))),
      );
    });
    const pushes = runtime.operator?.inputs.map((push) => entrance(runtime, push)) ?? [];
    return {
      pushes: node.combining ? [combinedEntrance(runtime, pushes[0])] : pushes,
      watermark: watermarkEntrance(runtime, definition.immediate === true, outputs.emitWatermark),
      holder: definition.immediate ? undefined : runtime,
    };
  }

  async #openRun(first: PlanNode, upstream: Backpressure): Promise<Opened> {
    const nodes = [first, ...first.fused.map(({ to }) => to)];
    const stages: Stage[] = [];
    for (const [at, { step }] of nodes.entries()) {
      const { kind, fn } = step as StatelessLogic;
      const runtime = this.#add(step, stages.at(-1)?.step.backpressure ?? upstream);
      stages.push({ kind, fn, step: runtime, check: this.#checkOf(first.fused[at - 1]) });
    }
    const { emit, emitWatermark } = await this.#openOutputs(
      stages[nodes.length - 1].step,
      nodes[nodes.length - 1],
    );
    for (const { step } of stages.toReversed()) await this.openStep(step, async () => {});
    const { push, holder } = new FusedRun(stages, emit);
    const watermark = holder ? watermarkEntrance(holder, false, emitWatermark) : emitWatermark;
    return { pushes: [push], watermark, holder };
  }

  protected operatorOf(node: PlanNode): OperatorDefinition | undefined {
    return node.operator;
  }

  #checkOf(link: Link | undefined): SharingCheck | undefined {
    return link?.lender && new SharingCheck(link, this.#owner.thread.host);
  }

  protected async openStep(runtime: StepRuntime, create: () => Promise<void>): Promise<void> {
    try {
      await runtime.openState();
      this.#owner.thread.injector?.reach("open", runtime.site);
      await create();
      await runtime.state.seal();
    } catch (error) {
      runtime.fail(error);
      throw error;
    }
  }

  async #openOutputs(from: StepRuntime, { links }: PlanNode): Promise<Outputs> {
    const receivers: (Receiver & { output: string })[] = [];
    for (const link of links) {
      const { push, watermark } = await this.openLink(link, from);
      this.#entrances[link.to.step.index] ??= [];
      this.#entrances[link.to.step.index][link.edge?.input ?? 0] = { push, watermark };
      receivers.push({ push: checked(this.#checkOf(link), push), watermark, output: link.tap.output });
    }
    const pushes = new Map(
      receivers.map(({ output }) => [
        output,
        fork(receivers.filter((other) => other.output === output).map(({ push }) => push)),
      ]),
    );
    return {
      emit: pushes.get(MAIN_OUTPUT) ?? fork([]),
      output: (name) => pushes.get(name),
      emitWatermark: forkWatermarks(receivers),
      messageLinks: this.sender.linksOf(from, () => this.receiver?.hasClosed === true),
    };
  }

  protected async openLink(link: Link, from: StepRuntime): Promise<Receiver> {
    if (link.edge) return this.#openEdge(link, link.edge, from);
    const { pushes, watermark, holder } = await this.#openNode(link.to, from.backpressure);
    return { push: chainedEntrance(link, pushes[0], holder), watermark };
  }

  async #openEdge(link: Link, edge: PlannedEdge, from: StepRuntime): Promise<Receiver> {
    const { step, combining } = link.to;
    const makeCombiner = combining && (await prepareCombiner(this.#owner.thread, from, step, combining));
    const open = (routing: Routing) =>
      this.#openOutlet(
        edge,
        routing,
        from.step.timed,
        new Backpressure(from.backpressure, this.#owner, from.fail),
      ).push;
    let combiner: Combiner | undefined;
    const push = edgeEntrance(from, link, (routing) => {
      combiner = makeCombiner?.(routing, open);
      return combiner?.push ?? open(routing);
    });
    const { watermark } = this.outlets[this.outlets.length - 1];
    if (!combiner) return { push, watermark };
    this.combiners.set(edge.id, combiner);
    return { push, watermark: forkWatermarks([combiner, { push, watermark }]) };
  }

  #openOutlet(
    edge: PlannedEdge | MessageEdge,
    routing: Routing,
    timed: boolean,
    backpressure: Backpressure,
  ): Outlet {
    const { index: subtask, thread } = this.#owner;
    const { plan } = thread.deployment;
    const peers = peersOn(edge, subtask, plan.parallelism[edge.to]);
    const outlet = this.connectOutlet(
      edge,
      peers,
      (receivers) =>
        new Outlet({
          routing,
          timed,
          keyGroups: plan.keyGroups,
          subtask,
          isStored: plan.only !== undefined,
          backpressure,
          // Each hop of a conversation between actors would wait again.
          load: "input" in edge ? thread.scheduler : undefined,
          receivers,
        }),
    );
    this.outlets.push(outlet);
    this.#outletsByEdge.set(edge.id, outlet);
    return outlet;
  }

  /** Says where an outlet's batches go, and where its credit comes from. */
  protected connectOutlet(edge: PlannedEdge | MessageEdge, peers: number[], create: CreateOutlet): Outlet {
    const { index: subtask, thread } = this.#owner;
    const { deployment, router, host } = thread;
    const { threads } = deployment.plan.chains[deployment.plan.chainOf[edge.to]];
    const outlet = create(
      peers.map((to) => ({
        local: threads[to] === deployment.thread,
        maxBatch: host.maxBatch(threads[to] === deployment.thread),
        send: (message) =>
          router.send(threads[to], { kind: "data", edge: edge.id, from: subtask, to, message }),
      })),
    );
    peers.forEach((peer, lane) => {
      router.listen({ kind: "credit", edge: edge.id, from: peer, to: subtask }, ({ amount }) =>
        outlet.lanes[lane].grant(amount),
      );
    });
    return outlet;
  }

  #openGate(head: Step, isOverdue: GateOptions["isOverdue"]): Gate {
    const { index: subtask, thread } = this.#owner;
    const { deployment, router, host } = thread;
    const { plan } = deployment;
    const channels = plan.edges
      .filter((edge) => edge.to === head.index)
      .flatMap((edge) => {
        const { threads } = plan.chains[plan.chainOf[edge.from]];
        return peersOn(edge, subtask, threads.length).map((from) => ({
          from,
          edge: edge.id,
          side: edge.side,
          timed: plan.steps[edge.from].timed,
          isBroadcast: edge.routing === "broadcast",
          grant: (amount: number) =>
            router.send(threads[from], { kind: "credit", edge: edge.id, from: subtask, to: from, amount }),
        }));
      });
    // Folded records are never stored, since the next run's code may not fold.
    const mayBeOvertaken =
      deployment.overtakeAfterMs !== undefined &&
      !this.#head.combining &&
      shuffleInto(plan.steps[head.index]);
    const gate = new Gate({
      channels,
      feedsClock: head.kind === "withEventTime" || feedsClock(head, thread.graph),
      exactlyOnce: deployment.exactlyOnce,
      stretch: thread.scheduler.stretch,
      isOverdue: mayBeOvertaken ? isOverdue : undefined,
      elapsed: () => host.elapsed(),
      onAligning: () => thread.injector?.reach("aligning", this.#owner.site),
    });
    channels.forEach(({ edge, from }, index) => {
      router.listen({ kind: "data", edge, from, to: subtask }, ({ message }) => gate.receive(index, message));
    });
    return gate;
  }
}
