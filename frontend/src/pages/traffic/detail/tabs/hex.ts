export interface HexLine {
  offset: string;
  hex: string;
  letters: string;
}

export function hexLines(bytes: Uint8Array, firstOffset: number, bytesALine: number): HexLine[] {
  return Array.from({ length: Math.ceil(bytes.length / bytesALine) }, (_, line) => {
    const start = line * bytesALine;
    const row = [...bytes.subarray(start, start + bytesALine)];
    return {
      offset: (firstOffset + start).toString(16).toUpperCase().padStart(8, "0"),
      hex: row.map((byte) => byte.toString(16).toUpperCase().padStart(2, "0")).join(" "),
      letters: row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "·")).join(""),
    };
  });
}
