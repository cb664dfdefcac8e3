interface Props {
  values: readonly number[];
  width: number;
  height: number;
}

export function Sparkline({ values, width, height }: Props) {
  const top = Math.max(...values);
  const step = width / Math.max(1, values.length - 1);
  const line = values
    .map(
      (value, index) =>
        `${(index * step).toFixed(1)},${(height - 1 - (value / (top || 1)) * (height - 2)).toFixed(1)}`,
    )
    .join(" ");
  return (
    <svg
      width={width}
      height={height}
      aria-hidden="true"
      color={top > 0 ? "var(--accent)" : "var(--line-strong)"}
    >
      {values.length > 1 && (
        <polygon points={`0,${height} ${line} ${width},${height}`} fill="currentColor" opacity={0.14} />
      )}
      <polyline points={line} fill="none" stroke="currentColor" strokeLinejoin="round" />
    </svg>
  );
}
