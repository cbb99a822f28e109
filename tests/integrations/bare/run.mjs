// Checks the robot arm's exported Jacobian against the tape's: node run.mjs dualtape-bare.wasm due.json
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

// The module is given no imports, so it needs none.
const { arm, memory } = (await WebAssembly.instantiate(await readFile(process.argv[2]))).instance.exports;
const due = JSON.parse(await readFile(process.argv[3]));

const page = memory.grow(1) * 65536;
const array = (start, length) => new Float64Array(memory.buffer, page + 8 * start, length);
const [x, value, jacobian] = [array(0, 18), array(18, 6), array(24, 108)];
x.set(due.x);
assert.equal(arm(x.byteOffset, value.byteOffset, jacobian.byteOffset), 0);

const [got, want] = [[...value, ...jacobian], [...due.value, ...due.jacobian]];
assert.equal(got.length, want.length);
want.forEach((entry, index) => assert(Math.abs(got[index] - entry) < 1e-11, `entry ${index}: ${got[index]}`));
console.log("The robot arm's Jacobian from WebAssembly is right.");
