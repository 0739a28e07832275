import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { node, ROOT } from "../support/jobs.ts";
import { blocksOf, folderInPackage, follow, PAGES, textOf, withBuild } from "./follow.ts";

// test/services/package/install.test.ts runs the other pages' code.
test("the README's code runs, and prints what is shown", () =>
  follow("README.md", withBuild(folderInPackage())));

test("the docs' code, the examples and the type checks compile against the built package", async () => {
  const dir = folderInPackage();
  for (const page of PAGES) {
    mkdirSync(join(dir, page), { recursive: true });
    for (const [index, { kind, text, name }] of blocksOf(page).entries())
      if (kind === "ts") writeFileSync(join(dir, page, name ?? `block-${index}.ts`), text);
  }
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  };
  writeFileSync(
    join(dir, "tsconfig.json"),
    JSON.stringify({ compilerOptions, include: ["**/*.ts", "../../examples", "../../test/*/types.ts"] }),
  );
  const { stdout, code } = await node([join(ROOT, "node_modules/typescript/bin/tsc"), "-p", dir], {
    cwd: dir,
  }).done;
  expect([stdout, code]).toEqual(["", 0]);
});

test("links between the pages lead somewhere", () => {
  const anchorsOf = (page) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [
      ...textOf(page)
        .replace(/^```.*?^```/gms, "")
        .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README's index has every page", () => {
  const index = textOf("README.md").split("## Manual")[1];
  expect(PAGES.filter((page) => page !== "README.md" && !index.includes(`](${page})`))).toEqual([]);
});
