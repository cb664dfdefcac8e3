/** A list of fixed capacity that grows at its front without moving its items. */
export class RingBuffer<T> {
  private readonly slots: (T | undefined)[];
  private front = 0;
  private size = 0;

  constructor(readonly capacity: number) {
    this.slots = new Array(capacity).fill(undefined);
  }

  get length(): number {
    return this.size;
  }

  at(index: number): T | undefined {
    return index >= 0 && index < this.size ? this.slots[(this.front + index) % this.capacity] : undefined;
  }

  /** When the ring is full, its last item gives way. */
  unshift(item: T): void {
    this.front = (this.front + this.capacity - 1) % this.capacity;
    this.slots[this.front] = item;
    this.size = Math.min(this.size + 1, this.capacity);
  }

  pop(): T | undefined {
    const item = this.at(this.size - 1);
    if (item !== undefined) this.slots[(this.front + --this.size) % this.capacity] = undefined;
    return item;
  }

  reset(items: readonly T[]): void {
    this.slots.fill(undefined);
    this.size = 0;
    for (const item of items.toReversed()) this.unshift(item);
  }

  toArray(): T[] {
    return Array.from({ length: this.size }, (_, index) => this.at(index) as T);
  }
}
