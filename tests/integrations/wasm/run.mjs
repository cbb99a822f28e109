// Checks the module's Jacobians against formulas: node run.mjs path/to/dualtape_wasm.wasm
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

const { instance } = await WebAssembly.instantiate(await readFile(process.argv[2]));
const wasm = instance.exports;

/** The entries of the result whose length a call returned. */
function read(length) {
  const address = wasm.entries();
  if (length < 0) throw new Error(new TextDecoder().decode(new Uint8Array(wasm.memory.buffer, address, -length)));
  return Array.from(new Float64Array(wasm.memory.buffer, address, length));
}

function assertClose(got, want) {
  assert.equal(got.length, want.length);
  want.forEach((entry, index) => assert(Math.abs(got[index] - entry) < 1e-12, `entry ${index}: ${got[index]}`));
}

const x = [2, 3, 5];
const labels = [3, 0, 2, 1];
const want = labels.flatMap((label, row) =>
  [0, 1, 2, 3].flatMap((column) => {
    const slopes = [0, 0, 0];
    if (row === 0 || column === 3) slopes[0] += 1;
    else if (row - 1 === column) slopes[column] += 2 * x[column];
    slopes[column === label ? 1 : 2] += 1;
    return slopes;
  }),
);
for (const forward of [false, true]) assertClose(read(wasm.structured_jacobian(...x, forward)), want);

const n = 600;
const dense = (_, index) => Math.floor(index / n) + (index % (n + 1) === 0 ? (n * (n - 1)) / 2 : 0);
assertClose(read(wasm.dense_jacobian(n)), Array.from({ length: n * n }, dense));

assertClose(read(wasm.determinant_hessian(4, 1, 3)), [0, 0, 1, 0, -2, 0, 1, 0, 0]);
assert.throws(() => read(wasm.determinant_hessian(1, 2, 1)), /positive definite/);
// 100,000 squared overflows a 32-bit size.
assert.throws(() => read(wasm.dense_jacobian(100_000)), /jacobian/);

console.log("The Jacobians from WebAssembly are right.");
