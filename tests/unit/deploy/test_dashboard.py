from tests.support.deploy.chart import dashboard_of, named, render

ON = {"components": ["gateway"], "monitoring": {"dashboard": True}}


def test_each_install_has_a_dashboard_of_its_own_that_opens_on_its_namespace():
    names = ["team-a", "t" * 63]
    installs = [render(ON, namespace=name) for name in names]
    maps = [named(objects, "ConfigMap", "oarlock-dashboard") for objects in installs]
    first, second = map(dashboard_of, installs)

    assert maps[0]["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert maps[0]["data"].keys() != maps[1]["data"].keys()
    assert first["uid"] != second["uid"]
    assert len(second["uid"]) <= 40
    assert first["title"] == "Oarlock in team-a"
    assert first["templating"]["list"][1]["current"]["value"] == "team-a"


def test_the_sidecar_s_label_and_folder_can_be_chosen():
    chosen = {"dashboardLabels": {"board": "yes"}, "dashboardAnnotations": {"folder": "Platform"}}
    objects = render(ON | {"monitoring": ON["monitoring"] | chosen})
    metadata = named(objects, "ConfigMap", "oarlock-dashboard")["metadata"]

    assert metadata["labels"]["board"] == "yes"
    assert "grafana_dashboard" not in metadata["labels"]
    assert metadata["annotations"] == {"folder": "Platform"}
