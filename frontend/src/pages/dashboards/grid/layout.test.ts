import { expect, test } from "vitest";
import { firstFreePlace, placed, rowCount, shifted } from "./layout";

const box = (x: number, y: number, width = 6, height = 2) => ({ x, y, width, height });

test.each([
  ["pushes a stack down", 1, [1, 3, 5]],
  ["changes places with one that it has passed", 2, [2, 0, 4]],
  ["leaves the others alone in free space", 6, [6, 2, 4]],
])("a panel that moves down %s", (_name, y, expected) => {
  expect(placed([box(0, 0), box(0, 2), box(0, 4)], 0, box(0, y)).map((each) => each.y)).toEqual(expected);
});

test("a panel stays inside the grid, and keeps one cell", () => {
  expect(shifted(box(2, 1), "move", 20, -5)).toEqual(box(6, 0));
  expect(shifted(box(2, 1), "resize", 20, -5)).toEqual(box(2, 1, 10, 1));
});

test("a new panel takes the first hole that it fits", () => {
  expect(firstFreePlace([box(0, 0)], box(0, 0))).toEqual(box(6, 0));
  expect(firstFreePlace([box(1, 0)], box(0, 0))).toEqual(box(0, 2));
});

function cellsOf({ x, y, width, height }) {
  return Array.from({ length: width * height }, (_, n) => `${x + (n % width)},${y + Math.floor(n / width)}`);
}

test.each(["move", "resize"])("no %s leaves panels overlapping, or the dragged one elsewhere", (gesture) => {
  const boxes = [
    box(0, 0, 4, 3),
    box(4, 0, 8, 1),
    box(4, 1, 3, 4),
    box(7, 2, 5, 2),
    box(0, 5, 12, 1),
    box(2, 7),
  ];
  for (const [index, dragged] of boxes.entries()) {
    for (let columns = -8; columns <= 8; columns += 2) {
      for (let rows = -7; rows <= 7; rows++) {
        const place = shifted(dragged, gesture, columns, rows);
        const result = placed(boxes, index, place);
        const cells = result.flatMap(cellsOf);
        expect([result[index], new Set(cells).size]).toEqual([place, cells.length]);
      }
    }
  }
});

test.each([
  [[], 0],
  [[box(0, 0, 6, 9), box(6, 4)], 9],
])("%j takes %d rows", (boxes, rows) => {
  expect(rowCount(boxes)).toBe(rows);
});
