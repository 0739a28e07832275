import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { KEYS, urlOf } from "../../jobs/ops/gallery.mjs";
import { event, tempDir } from "../../support/jobs.ts";
import { GALLERY, watch } from "./browser.ts";

test("keys are shown in full and found as they are printed; long values have pages; dead letters pause", async () => {
  const view = await watch(GALLERY, { args: { case: "keys" }, parallelism: 1 });
  const { page, panel, shows, lookUp, button, handle } = view;
  await shows("The job's own metrics", "0.00004");
  for (const key of KEYS) {
    await lookUp(inspect(key));
    await shows("State", `${inspect(key)}: [ 'item 0' ]`);
  }
  await lookUp("42");
  await shows("State", "It holds nothing for '42' or 42n or 42.");

  const { promise: isSeen, resolve } = Promise.withResolvers();
  await page.route(/api\/state/, (route) => isSeen.then(() => route.continue()), { times: 1 });
  await lookUp("long");
  await shows("State", "Looking…");
  resolve();
  await shows("State", "Items 1 to 1,000 of 200,000");
  await button("Next").click();
  await shows("State", "'item 1999'");

  const hot = panel("Skew and hot keys").getByText(`'${urlOf(3)}'`);
  expect(await hot.evaluate((code) => code.scrollWidth <= code.clientWidth)).toBe(true);

  const letters = panel("Dead letters");
  await letters.getByRole("button", { name: "Pause" }).click();
  const [held, count] = [
    await letters.getByRole("figure").innerText(),
    await letters.locator("header").innerText(),
  ];
  await event(handle, "checkpoint", 2);
  await expect.poll(() => letters.locator("header").innerText(), { timeout: 60_000 }).not.toBe(count);
  expect(await letters.getByRole("figure").innerText()).toBe(held);
  await view.photograph("keys");
  await letters.getByRole("button", { name: "Resume" }).click();
  expect(await letters.getByRole("figure").innerText()).not.toBe(held);
});

test("a large graph fits, is labelled, and shows what matters for each kind of step", async () => {
  const file = join(tempDir(), "input.txt");
  writeFileSync(file, "a line of the file\n".repeat(20_000));
  const view = await watch(GALLERY, {
    args: { case: "large", file },
    parallelism: 1,
    checkpoint: { every: "5s" },
  });
  const { page, panel, shows, button } = view;
  for (const text of [
    "side output refunds of route",
    "late records of per-second",
    "cycle: messages from pong",
    /\d messages waiting/,
    "keys with open matches: 7",
    /\d% read, .* KB left/,
  ])
    await shows("Job graph", text);
  await shows("Input", /of 371\.1 KB/);
  await expect.poll(() => page.locator(".edge.full").count(), { timeout: 60_000 }).toBe(1);
  expect(await page.locator(".edge.messages").count()).toBe(2);
  await view.photograph("large");

  const fits = () =>
    panel("Job graph")
      .getByRole("figure")
      .evaluate((box) => box.scrollWidth <= box.clientWidth);
  expect(await fits()).toBe(true);
  await button("Full size").click();
  expect(await fits()).toBe(false);
  await button("List").click();
  expect(await fits()).toBe(true);

  await page.getByLabel("Step to look at").selectOption("clock");
  await shows("Records", /\{ id: \d+, key: \d+, at: \d+ \}/);

  const chart = panel("History").getByRole("figure", { name: "Records a second" });
  await chart.getByRole("slider").hover({ position: { x: 2, y: 20 } });
  await chart.getByText(/at \d\d:\d\d:\d\d UTC/).waitFor();
  await shows("History", "Source lag, in bytes");
});

test("a query's steps show their rows", async () => {
  const { shows } = await watch(GALLERY, { args: { case: "query" }, parallelism: 1 });
  await shows("Job graph", /[1-9]\d* rows received, 3 in state/);
});
