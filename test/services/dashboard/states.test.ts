import { expect, test, vi } from "vitest";
import { ROOT, start, tempDir, weirflow } from "../../support/jobs.ts";
import { GALLERY, open, SHOP, watch } from "./browser.ts";

const FED = { args: { case: "fed" }, parallelism: 1 };

/** Once the page has this request out, it hears of the job's end. */
async function listening({ page, shows }) {
  const awaitsEnd = page.waitForRequest(/api\/end/);
  await page.reload();
  await awaitsEnd;
  await shows("Actors by thread", "[0]");
}

test("a job that fails for good shows its error", async () => {
  const view = await watch(GALLERY, { ...FED, restart: { strategy: "none" } }, { colorScheme: "dark" });
  await listening(view);
  await view.handle.send("sent", "poison");
  await view.isIn("failed");
  await view.shows("Diagnosis", /The job failed at .* UTC.*It is poison/);
  await view.shows("Diagnosis", /again to resume.*weirflow dashboard/);
  await view.shows("Failures", "It is poison.");
  await view.photograph("failed");
});

test("a job that finishes says so", async () => {
  const view = await watch(GALLERY, FED);
  await listening(view);
  await view.handle.end("sent");
  await view.isIn("finished");
  await view.page
    .locator(".tile")
    .getByText(/at \d\d:\d\d:\d\d UTC/)
    .waitFor();
  expect(await view.panel("Diagnosis").innerText()).not.toMatch(/healthy|resume/i);
});

test("a kill with no restart left is warned of, and then fails the job", async () => {
  const view = await watch(GALLERY, { ...FED, restart: { strategy: "none" } });
  await listening(view);
  await view.button("Kill thread 0").click();
  await view.page.getByText("The job has no restart left").waitFor();
  await view.button("Kill, and fail the job").click();
  await view.shows("Diagnosis", /The job failed.*killed on request/);
});

test("the figures of a job whose threads are all blocked are stale", async () => {
  const view = await watch(GALLERY, FED);
  await view.shows("Actors by thread", "[0]");
  await view.handle.send("sent", "block");
  await view.isIn(/no answer for \d+ s/);
  await view.page.getByText("Stale:").waitFor();
  await view.shows("Diagnosis", /since \d\d:\d\d:\d\d UTC/);
  await view.photograph("blocked");
});

test("a restart and a resume keep the last known figures", async () => {
  const options = { args: { perSecond: 2000 }, restart: { delay: "1m" }, checkpoint: { dir: tempDir() } };
  const view = await watch(SHOP, options);
  const tile = (name) => view.page.locator(".tile", { hasText: name }).locator("strong");
  await tile("Dead letters")
    .getByText(/^[1-9]/)
    .waitFor();
  await view.shows("Watermarks", /^2026-03-01T/);
  await view.handle.killWorker(0);
  await view.isIn("restarting");
  await view.page.getByText("Stale:").waitFor();
  expect(await tile("State").innerText()).toMatch(/^[1-9]/);
  expect(await view.panel("Watermarks").innerText()).toContain("2026-03-01T");
  await view.shows("Diagnosis", /restarts from that checkpoint in 5\d s/);
  expect((await view.handle.status()).recordsRead).toBeGreaterThan(0);
  await view.photograph("restarting");

  const { deadLetters } = await view.handle.stop();
  const resumed = start(SHOP, { ...options, checkpoint: { ...options.checkpoint, every: "1h" } });
  await new Promise((resolve) => resumed.once("running", resolve));
  expect((await resumed.status()).deadLetters.count).toBe(deadLetters.count);
});

test("a process that is suspended, interrupted, started again and killed", async () => {
  const [cwd, token] = [tempDir(), "a-token-of-the-users-own"];
  const run = async (port) => {
    const flags = ["--ui", "--ui-port", port, "--parallelism", "1"];
    const { child, output, done } = weirflow(["run", ROOT + SHOP, ...flags], {
      cwd,
      env: { WEIRFLOW_TOKEN: token },
    });
    const url = await vi.waitUntil(() => /http:\S+/.exec(output.stderr)?.[0], { timeout: 60_000 });
    return { child, done, url };
  };
  const first = await run("0");
  const view = await open(first.url);
  await view.page.getByLabel("Token").fill(`${first.url}#token=${token}`);
  await view.page.keyboard.press("Enter");
  await view.shows("Actors by thread", "[0]");

  first.child.kill("SIGSTOP");
  await view.isIn(/no answer for \d+ s/);
  await view.page.getByText("Stale:").waitFor();
  first.child.kill("SIGCONT");
  await view.isIn("running");

  first.child.kill("SIGINT");
  await view.shows("Diagnosis", "The job was stopped at");
  await first.done;

  const second = await run(new URL(first.url).port);
  await view.isIn("running");
  await view.panel("State").getByRole("cell", { name: "sold of totals" }).waitFor();
  second.child.kill("SIGKILL");
  await view.shows("Diagnosis", /lost since \d\d:\d\d:\d\d UTC/);
  await view.lookUp("teapot");
  await view.shows("State", "The job does not answer.");
  await view.photograph("lost");
});
