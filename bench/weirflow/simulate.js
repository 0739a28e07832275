// As run.js, but in the simulator: once without a fault, or with `seeds` as often under checkExactlyOnce.
import { checkExactlyOnce, simulate } from "weirflow/testing";

const spec = JSON.parse(process.argv[2]);
const job = new URL(`./${spec.module}.ts`, import.meta.url);
const options = { args: spec, parallelism: spec.parallelism };
await (spec.seeds ? checkExactlyOnce(job, { ...options, seeds: spec.seeds }) : simulate(job, options));
