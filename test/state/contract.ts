// What keyed state promises on every backend.

import { describe } from "vitest";
import { kindsContract } from "./contract/kinds.ts";
import { loansContract } from "./contract/loans.ts";
import { useBackend } from "./contract/setup.ts";
import { snapshotsContract } from "./contract/snapshots.ts";
import { ttlContract } from "./contract/ttl.ts";
import { valuesContract } from "./contract/values.ts";
import { versionsContract } from "./contract/versions.ts";

export function keyedStateContract(backend) {
  const tools = useBackend(backend);
  describe("kinds", () => kindsContract(tools));
  describe("values", () => valuesContract(tools));
  describe("changes in place", () => loansContract(tools));
  describe("TTL", () => ttlContract(tools));
  describe("snapshots", () => snapshotsContract(tools));
  describe("versions", () => versionsContract(tools));
}
