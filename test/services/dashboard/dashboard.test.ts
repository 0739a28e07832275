import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { start, tempDir } from "../../support/jobs.ts";
import { open, SHOP } from "./browser.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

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
  const handle = start(SHOP, { ui: true, threads: 3, checkpoint: { every: 300 } });
  const { page, panel, shows } = await open((await handle.dashboard()).url);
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
  await page.locator(".state").getByText("running").waitFor();

  await pressByKeyboard(page, "Rescale");
  await page.keyboard.type("500");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("only 128 key groups").waitFor();
  await pressByKeyboard(page, "Rescale");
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
  await shows("Savepoints", dir);
  expect(readdirSync(dir)).not.toEqual([]);

  await pressByKeyboard(page, "Stop");
  await pressByKeyboard(page, "Stop the job");
  await page.locator(".state").getByText("stopped").waitFor();
  expect(await handle.result).toMatchObject({ status: "stopped", restarts: 1 });
});

test("keys, records and errors are text, behind the token, on a narrow dark screen too", async () => {
  const args = { hot: MARKUP, failWith: MARKUP, chargeMs: 2, perSecond: 5000 };
  const handle = start(SHOP, { ui: true, args, checkpoint: { every: 300 } });
  const { origin, token } = await handle.dashboard();
  const { page, shows, photograph } = await open(origin, {
    colorScheme: "dark",
    viewport: { width: 360, height: 740 },
  });
  await page.getByLabel("Token").fill(token);
  expect(await page.content()).not.toContain("shop");
  await page.keyboard.press("Enter");

  await shows("Diagnosis", '"charge-card" is the bottleneck');
  for (const name of ["Skew and hot keys", "Failures", "Dead letters"]) await shows(name, MARKUP);
  await page.getByLabel("Step to look at").selectOption("totals");
  await shows("Records", MARKUP);
  await page.locator("summary").click();
  await shows("Failures", /shop\.mjs:\d+/);
  expect(await page.locator("main img").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  const isCutOff = (box) => box.scrollWidth > box.clientWidth;
  for (const box of await page.locator(".scroller").all())
    expect(await box.evaluate(isCutOff), await box.getAttribute("aria-label")).toBe(false);
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe("rgb(13, 18, 23)");

  await photograph("narrow");
  await handle.cancel();
  await page.locator(".state").getByText("cancelled").waitFor();
});
