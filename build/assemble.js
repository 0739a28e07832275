import { readFileSync, writeFileSync } from "node:fs";
import loadWabt from "wabt";

/** Turns WebAssembly's text format into a module. Functions keep their names, for profiles. */
export async function assemble(source, target) {
  const module = (await loadWabt()).parseWat(source, readFileSync(source, "utf8"));
  module.validate();
  writeFileSync(target, module.toBinary({ write_debug_names: true }).buffer);
}
