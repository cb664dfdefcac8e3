/** Commands for empty pages to offer, quoted for a POSIX shell. */

function shellWord(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

function command(name: string, bus: string, ...words: string[]): string {
  return ["busboard", name, ...(bus === "local" ? [] : ["--bus", bus]), ...words].map(shellWord).join(" ");
}

export function sendCommand(bus: string): string {
  return command("send", bus, "hello.world", '{"n": 1}');
}

export function listenCommand(bus: string, pattern: string): string {
  return command("listen", bus, pattern);
}
