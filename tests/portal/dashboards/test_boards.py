import yaml

from tests.support.installation import unique

CHART = {"kind": "chart", "hierarchy": "BusTraffic/Messages/ByBus", "measurement": "Bytes"}


def test_second_save_of_one_version_is_a_conflict(installation):
    path, operator = f"/dashboards/{unique('d')}", installation.client("operator")
    assert operator.put(path, json={"panels": [CHART], "home": True}).json()["home"] is False
    assert installation.api.put(path, json={"title": "First", "version": 1}).json()["version"] == 2
    assert operator.put(path, json={"title": "Second", "version": 1}).status_code == 409
    assert installation.get(path)["title"] == "First"
    refusal = operator.put(
        path, json={"version": 2, "panels": [CHART, CHART | {"measurement": "Byte"}]}
    ).json()
    assert refusal["detail"] == "panel 2: there is no measurement Byte; did you mean Bytes?"
    assert operator.delete(path).status_code == 204


def test_yaml_stacks_panels_and_reads_back(installation):
    name = unique("d")
    installation.apply(dashboards=[{"name": name, "range": "5m", "panels": [CHART, {"kind": "alerts"}]}])
    assert [each["y"] for each in installation.get(f"/dashboards/{name}")["panels"]] == [0, 4]
    assert installation.client("operator").delete(f"/dashboards/{name}").status_code == 403
    exported = yaml.safe_load(installation.api.get("/configuration").text)["dashboards"]
    installation.apply(dashboards=[each for each in exported if each["name"] == name])
    assert installation.get(f"/dashboards/{name}")["version"] == 1
