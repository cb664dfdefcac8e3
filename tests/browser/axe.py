"""axe-core, run in a page."""

from functools import cache
from pathlib import Path

_RUN = """async (rules) => {
  const only = rules.length ? {runOnly: rules} : {};
  const {violations} = await axe.run({resultTypes: ["violations"], ...only});
  return violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map((node) => {
      const why = [...node.any, ...node.all, ...node.none][0]?.message;
      return `${id}: ${node.html.slice(0, 200)}: ${why}`;
    }));
}"""


@cache
def _source():
    return (Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js").read_text()


def serious_findings(page, *rules):
    """The serious and critical ones, of the given rules or else of all."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_source())  # the CSP would refuse a script element
    return page.evaluate(_RUN, list(rules))
