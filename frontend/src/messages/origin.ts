/** Such as "partition 3, offset 42". */
export function originText(origin: Record<string, string | number>): string {
  return Object.entries(origin)
    .map((pair) => pair.join(" "))
    .join(", ");
}
