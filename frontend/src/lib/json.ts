const LONG_INTEGER = /^-?\d{16,}$/;

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return !Number.isSafeInteger(value) && LONG_INTEGER.test(source) ? BigInt(source) : value;
}

export function isSame(one: unknown, other: unknown): boolean {
  return one === other || JSON.stringify(one) === JSON.stringify(other);
}

/** Like JSON.parse, but an integer that a number cannot hold becomes a bigint. */
export function parseExactly<T>(text: string): T {
  return JSON.parse(text, keepDigits);
}
