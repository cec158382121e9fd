// Packs and unpacks the `packed` layout for texpack:
//   texpack conform --layout packed --command "node docs/examples/packer.js"

const readline = require("node:readline");

const BYTES = { float32: 4, int32: 4, uint32: 4, float16: 2, int16: 2, uint16: 2, int8: 1, uint8: 1 };

// Calls visit(element, slot) for each element. A texel holds a 2x2 block, and slots count through the texture.
function forEachElement(shape, visit) {
  const [rows, columns] = [1, 1, ...shape].slice(-2);
  const batches = shape.slice(0, -2).reduce((product, size) => product * size, 1);
  const blockRows = Math.ceil(rows / 2), blockColumns = Math.ceil(columns / 2);
  let element = 0;
  for (let batch = 0; batch < batches; batch++) {
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const texel = (batch * blockRows + (row >> 1)) * blockColumns + (column >> 1);
        visit(element++, 4 * texel + 2 * (row & 1) + (column & 1));
      }
    }
  }
}

// It moves bytes, not numbers: JavaScript may rewrite a NaN that passes through a variable.
function answer({ op, layout, shape, storage, width, height, lanes, data }) {
  if (layout !== "packed") return { skip: "this example knows only the packed layout" };
  const size = BYTES[storage], given = Buffer.from(data, "base64");
  const count = op === "pack" ? width * height * lanes : shape.reduce((product, n) => product * n, 1);
  const result = Buffer.alloc(count * size);
  forEachElement(shape, (element, slot) => {
    const [from, to] = op === "pack" ? [element, slot] : [slot, element];
    given.copy(result, to * size, from * size, (from + 1) * size);
  });
  return { data: result.toString("base64") };
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  console.log(JSON.stringify({ id: request.id, ...answer(request) }));
});
