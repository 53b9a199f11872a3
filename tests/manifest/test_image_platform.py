import pytest

from coworld_author.evidence.folder import ImageRecord
from coworld_author.evidence.terms import Capability
from tests.rehearsing.scripts import Run


@pytest.mark.parametrize(("platform", "status"), [("linux/amd64", "pass"), ("linux/arm64", "fail"), ("/", "unchecked")])
def test_only_a_platform_that_the_engine_names_can_fail(tmp_path, platform, status):
    run = Run(tmp_path)
    run.record.capabilities = {Capability.IMAGES}
    run.record.images = [ImageRecord(reference="game", used_at=[["game", "runnable", "image"]], platform=platform)]
    assert run.statuses("image.platform") == status
