"""What only real containers show."""

import hashlib
import json
import tarfile
import zipfile

import pytest

from coworld_author.evidence.episode import Episode
from tests.support.specimen import certify_specimen, complaints, config, official, unchecked


@pytest.fixture
def derived_image(docker_engine, specimen_image):
    made = []

    def derive(*changes):
        container = docker_engine.containers.create(specimen_image, ["true"])
        try:
            made.append(container.commit(changes="\n".join(changes)).id)
        finally:
            container.remove()
        return made[-1]

    yield derive
    for image in made:
        docker_engine.images.remove(image, force=True, noprune=True)


def with_resources(**resources):
    return lambda manifest: manifest["game"]["runnable"].update(resources=resources)


@pytest.mark.parametrize("hosted", [False, True])
def test_the_sound_specimen_passes_with_nothing_unchecked(tmp_path, specimen_image, hosted):
    report = certify_specimen(tmp_path, "artifact", hosted=hosted, image=specimen_image, quick=True)
    assert (complaints(report), unchecked(report)) == ({}, {})
    assert set(official(report).values()) == {"pass"}
    assert hosted or zipfile.is_zipfile(tmp_path / "out/episodes/smoke/policy_artifact_1.zip")


@pytest.mark.trips("image.user")
def test_a_game_that_is_not_root_passes_with_a_warning(tmp_path, derived_image):
    report = certify_specimen(tmp_path, "artifact", image=derived_image("USER 4321"), quick=True)
    assert complaints(report) == {"image.user": "warn"}
    assert report.check("results.scores").status == "pass"
    assert official(report)["smoke-episode"] == "fail"


@pytest.mark.trips("privacy.image")
def test_a_credential_in_an_image_is_found_and_not_repeated(tmp_path, derived_image):
    image = derived_image("ENV SERVICE_API_KEY=9f8e7d6c5b4a39281706f5e4")
    report = certify_specimen(tmp_path, image=image, select=["privacy.image"])
    assert "SERVICE_API_KEY" in report.check("privacy.image").findings[0].message
    assert "9f8e7d6c" not in report.model_dump_json()


def test_a_player_that_needs_a_capability_passes_the_official_episode_and_fails_as_hosted(tmp_path, specimen_image):
    report = certify_specimen(
        tmp_path, "needs-capability", image=specimen_image, scenarios=["smoke", "seeded-1", "silent-seat"]
    )
    assert complaints(report) == {"players.exit": "fail"}
    assert "capabilities" in report.check("players.exit").findings[0].remedy
    assert official(report)["smoke-episode"] != "fail"


@pytest.mark.trips("image.reachable")
def test_a_missing_image_fails_and_nothing_is_played(tmp_path, docker_engine):
    report = certify_specimen(tmp_path, image="specimen:coworld-000000000000", quick=True)
    assert complaints(report) == {"image.reachable": "fail"}
    assert report.episodes == []


@pytest.mark.trips("image.platform")
def test_an_arm_image_fails(tmp_path, docker_engine):
    layer = bytes(1024)  # An empty tar.
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    (tmp_path / "layer.tar").write_bytes(layer)
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "arm64", "os": "linux", "rootfs": rootfs}))
    (tmp_path / "manifest.json").write_text(json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]))
    with tarfile.open(tmp_path / "image.tar", "w") as archive:
        for name in ("layer.tar", "config.json", "manifest.json"):
            archive.add(tmp_path / name, name)
    (image,) = docker_engine.images.load((tmp_path / "image.tar").read_bytes())
    try:
        report = certify_specimen(tmp_path, image=image.id, select=["image.platform"])
    finally:
        docker_engine.images.remove(image.id)
    assert "linux/arm64" in report.check("image.platform").findings[0].message


@pytest.mark.trips("image.size")
def test_a_large_player_image_is_measured_as_upload_compresses_it(tmp_path, specimen_image, monkeypatch):
    for module in ("evidence.folder", "runtimes.images", "checks.image"):
        monkeypatch.setattr(f"coworld_author.{module}.BUNDLED_IMAGE_LIMIT", 2**20)
    report = certify_specimen(tmp_path, image=specimen_image, select=["image.size"])
    assert complaints(report) == {"image.size": "fail"}


@pytest.mark.trips("contract.memory")
def test_a_kill_at_the_declared_memory_limit_fails(tmp_path, specimen_image):
    edit = with_resources(requests={"memory": "64Mi"}, limits={"memory": "96Mi"})
    report = certify_specimen(tmp_path, "eats-memory", image=specimen_image, quick=True, edit=edit)
    assert complaints(report) == {"contract.memory": "fail"}


def test_a_kill_at_a_mere_request_warns_and_the_episode_is_played_again(tmp_path, specimen_image):
    edit = with_resources(requests={"memory": "96Mi", "cpu": "64"})
    report = certify_specimen(tmp_path, "eats-memory", image=specimen_image, quick=True, edit=edit)
    assert complaints(report) == {"contract.memory": "warn"}
    assert [(episode.name, episode.ending) for episode in report.episodes] == [
        ("smoke.attempt-1", "game-exited"),
        ("smoke", "finished"),
    ]


@pytest.mark.parametrize(("switches", "expected"), [("", {}), ("never-ready", {"players.exit": "fail"})])
def test_a_startup_gate(tmp_path, specimen_image, switches, expected):
    def gated(manifest):
        manifest["player"][0]["startup"] = {"port": 9000, "timeout_seconds": 4 if switches else 60}

    report = certify_specimen(
        tmp_path, switches, image=specimen_image, edit=gated, scenarios=["smoke", "seeded-1"], select=["players"]
    )
    assert complaints(report) == expected
    assert {episode.ending for episode in report.episodes} == {"player-crashed" if switches else "finished"}


def test_secrets_and_extra_ports_reach_the_game(tmp_path, specimen_image, monkeypatch):
    port = 19_724  # Below the ports that the system hands out, so that no other test is given it meanwhile.
    uri = "secret://coworld/specimen/key"
    env = {"SIGNING_KEY_URI": uri, "COWORLD_LOCAL_EXTRA_PORTS": f"3724:{port},8085"}
    options = {"image": specimen_image, "quick": True, "edit": lambda m: m["game"]["runnable"]["env"].update(env)}
    monkeypatch.delenv("COWORLD_LOCAL_SECRET_URIS", raising=False)
    report = certify_specimen(tmp_path, "shows-environment", **options)
    assert (report.exit_code(), report.episodes) == (3, [])
    assert uri in report.obstacle

    monkeypatch.setenv("COWORLD_LOCAL_SECRET_URIS", json.dumps({uri: "file:///run/key"}))
    assert certify_specimen(tmp_path, "shows-environment", **options).exit_code() == 0
    seen = json.loads((tmp_path / "out/episodes/smoke/logs/game.stdout.log").read_text().splitlines()[0])
    assert seen["SIGNING_KEY_URI"] == "file:///run/key"
    assert seen["COWORLD_LOCAL_PORT_3724"] == f"127.0.0.1:{port}"
    assert json.loads(seen["COWORLD_LOCAL_PORTS_JSON"]).keys() == {"3724", "8085"}


@pytest.mark.trips("contract.commissioner")
@pytest.mark.parametrize(("switches", "status"), [("", "pass"), ("confused-commissioner", "fail")])
def test_the_commissioner_probe(tmp_path, specimen_image, switches, status):
    commissioner = {
        "id": "c",
        "name": "C",
        "type": "commissioner",
        "description": "Schedules.",
        "image": specimen_image,
    }
    commissioner |= {"run": ["python", "commissioner.py"], "env": {"SPECIMEN": switches}}
    report = certify_specimen(
        tmp_path,
        image=specimen_image,
        select=["contract.commissioner"],
        edit=lambda manifest: manifest.update(commissioner=[commissioner]),
    )
    assert report.check("contract.commissioner").status == status


def test_a_command_that_the_image_lacks_is_the_authors_fault(tmp_path, specimen_image):
    report = certify_specimen(
        tmp_path, image=specimen_image, quick=True, edit=lambda manifest: manifest["player"][0].update(run=["nowhere"])
    )
    assert complaints(report) == {"players.exit": "fail"}
    assert "nowhere" in report.check("players.exit").findings[0].message


def test_no_container_or_network_outlives_a_run(tmp_path, docker_engine, specimen_image, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    certify_specimen(tmp_path, "hangs", image=specimen_image, quick=True, timeout_seconds=3)
    labelled = {"label": "coworld-author.scratch"}
    left = [*docker_engine.api.containers(all=True, filters=labelled), *docker_engine.api.networks(filters=labelled)]
    assert [item for item in left if str(tmp_path) in item["Labels"]["coworld-author.scratch"]] == []
    assert list((tmp_path / "cache/coworld-author/scratch").iterdir()) == []


def test_copies_of_a_player_get_a_container_each_where_its_image_has_no_sleep(tmp_path, derived_image):
    def edit(manifest):
        manifest["certification"] = {"game_config": config(3), "players": [{"player_id": "baseline"}] * 3}

    image = derived_image("ENV PATH=/usr/local/bin")
    report = certify_specimen(tmp_path, image=image, edit=edit, select=["players.exit"], scenarios=["seeded-2"])
    record = Episode(tmp_path / "out/episodes/seeded-2").record
    assert [each.name for each in report.episodes] == ["seeded-2"]
    assert (record.ending, [seat.program.shared for seat in record.seats]) == ("finished", [False] * 3)
