import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { start, tempDir } from "../../support/jobs.ts";
import { launchChromium } from "../servers/chromium.ts";

const JOB = "test/jobs/ops/shop.mjs";
const MARKUP = "<img src=x onerror=alert(1)>";

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

async function open(url, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(60_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/i.test(line.text()) && errors.push(line.text()));
  onTestFinished(() => page.close());
  await page.goto(url);
  const panel = (name) => page.getByRole("region", { name, exact: true });
  const shows = (name, text) => panel(name).getByText(text).first().waitFor();
  return { page, errors, panel, shows };
}

/** Reaches a button with the Tab key alone, and presses it. */
async function pressByKeyboard(page, name) {
  const button = page.getByRole("button", { name, exact: true });
  await button.waitFor();
  for (let tabs = 0; !(await button.evaluate((element) => element.matches(":focus"))); tabs++) {
    expect(tabs, `Tab reaches "${name}"`).toBeLessThan(60);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

test("by keyboard alone, a job is taken through a kill, a rescale, a savepoint and a stop", async () => {
  const handle = start(JOB, { ui: true, threads: 3, checkpoint: { every: 300 } });
  const { page, errors, panel, shows } = await open((await handle.dashboard()).url);
  const orders = async () => {
    await panel("State").getByLabel("Key", { exact: true }).fill("teapot");
    const answered = page.waitForResponse(/api\/state/);
    await page.keyboard.press("Enter");
    const [{ valueText, entry }] = (await (await answered).json()).matches;
    await shows("State", valueText);
    return entry.json.value.orders;
  };
  await shows("Job graph", "2 subtasks");
  await shows("Skew and hot keys", "'teapot'");
  await shows("Watermarks", /^2026-03-01T/);
  await shows("Checkpoints", /^\d+(\.\d)? K?B$/);
  await shows("The job's own metrics", "orders size=large");
  expect(page.url()).not.toContain("token");
  const before = await orders();

  await pressByKeyboard(page, "Kill thread 1");
  await shows("Failures", "Worker thread 1 died: It was killed on request.");
  await page.locator(".tile", { hasText: "Restarts" }).getByText("1", { exact: true }).waitFor();
  await page.getByRole("status").getByText("running").waitFor();

  await pressByKeyboard(page, "Rescale");
  await page.keyboard.type("500");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("only 128 key groups").waitFor();
  await pressByKeyboard(page, "Rescale");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("3");
  await page.keyboard.press("Enter");
  await shows("Job graph", "3 subtasks");
  await shows("Actors by thread", "[2] totals");
  await expect.poll(orders, { timeout: 60_000 }).toBeGreaterThan(before);

  const dir = join(tempDir(), "saved");
  await pressByKeyboard(page, "Savepoint");
  await page.keyboard.type(dir);
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText(`Saved to ${dir}`).waitFor();
  expect(readdirSync(dir)).not.toEqual([]);

  await pressByKeyboard(page, "Stop");
  await pressByKeyboard(page, "Stop the job");
  await page.getByRole("status").getByText("stopped").waitFor();
  expect(await handle.result).toMatchObject({ status: "stopped", restarts: 1 });
  expect(errors).toEqual([]);
});

test("a cluster's hosts have a table", async () => {
  const handle = start(JOB, { ui: true });
  const { page, errors, panel, shows } = await open((await handle.dashboard()).url);
  await shows("Job graph", "2 subtasks");
  expect(await panel("Hosts").count()).toBe(0);
  // The cluster's own tests check these figures; here they are added to a local job's answer.
  const hosts = [
    { name: "blue", share: 0.5, lag: 1200, tasks: [{ name: "totals[0]", state: "running" }] },
    { name: MARKUP, share: 0.5, lag: 0, tasks: [{ name: "totals[1]", state: "paused" }] },
  ];
  const json = { ...(await handle.status()), cluster: { host: "blue", backlogBytes: 0, hosts } };
  await page.route("**/api/status", (route) => route.fulfill({ json }));
  for (const text of ["blue (this one)", "1,200", MARKUP, "totals[1] (paused)"]) await shows("Hosts", text);
  expect(errors).toEqual([]);
});

test("keys, records and errors are text, behind the token, on a narrow dark screen too", async () => {
  const args = { hot: MARKUP, failWith: MARKUP, chargeMs: 2, perSecond: 5000 };
  const handle = start(JOB, { ui: true, args, checkpoint: { every: 300 } });
  const { origin, token } = await handle.dashboard();
  const { page, errors, shows } = await open(origin, {
    colorScheme: "dark",
    viewport: { width: 360, height: 740 },
  });
  await page.getByLabel("Token").fill(token);
  expect(await page.content()).not.toContain("shop");
  await page.keyboard.press("Enter");

  await shows("Diagnosis", '"charge-card" is the bottleneck');
  for (const name of ["Skew and hot keys", "Failures", "Dead letters"]) await shows(name, MARKUP);
  await page.locator("summary").click();
  await shows("Failures", /shop\.mjs:\d+/);
  expect(await page.locator("main img").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(13, 18, 23)");

  await handle.cancel();
  await page.getByRole("status").getByText("unreachable").waitFor();
  expect(errors).toEqual([]);
});
