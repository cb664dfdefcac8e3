import type { MeasurementInfo, SchemaInfo } from "../../api/types";

/** The server refuses a rule on this schema, which could set itself off. */
export const ALERTS_SCHEMA = "BusboardAlerts";

export function measurementsIn(
  schemas: readonly SchemaInfo[] | undefined,
  hierarchy = "",
): MeasurementInfo[] {
  return schemas?.find(({ name }) => name === hierarchy.split("/")[0])?.measurements ?? [];
}

/** The level that a rule watches, by default the deepest, and the dimensions down to it. */
export function findLevel(schemas: readonly SchemaInfo[], hierarchy = "", name = "") {
  const all =
    schemas.flatMap((each) => each.hierarchies).find(({ path }) => path === hierarchy)?.levels ?? [];
  const levels = all.filter(({ computed }) => computed);
  const level = levels.find((each) => each.name === name) ?? levels.at(-1);
  return {
    levels,
    level,
    dimensions: level ? all.slice(0, all.indexOf(level) + 1) : [],
    measurements: measurementsIn(schemas, hierarchy).filter((each) =>
      level?.measurements.includes(each.name),
    ),
  };
}
