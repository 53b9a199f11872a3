from coworld_author.manifest.settings import GameSettings
from coworld_author.profile import resolve_profile
from coworld_author.report.record import Report
from coworld_author.report.transcript import render_transcript
from coworld_author.report.transcript_map import map_view
from tests.secrets.tables import cards, played, village


def rows(folder, play):
    view = map_view(played(folder, play, deals=1), resolve_profile(None, GameSettings()))
    return {
        f"{row.path} {row.whose}".strip(): [
            f"{cell.state} {view.when(cell)}" if cell.state in ("own", "shown") else cell.state for cell in row.cells
        ]
        for row in view.map.rows
    }


def test_it_says_who_was_shown_each_field_and_from_when(tmp_path):
    found = rows(tmp_path, village(lambda game: {"omen": "owl" if game.day else None}))
    assert found["$.role"] == [*["own start"] * 4, "never", "shown end"]
    assert found["$.omen"] == [*["shown move 4"] * 5, "never"]
    assert found["$.roles[*]"] == ["shown end"] * 6
    assert next(iter(found)) == "$.role"


def test_a_seats_own_entry_is_told_from_the_others(tmp_path):
    found = rows(tmp_path, cards(lambda game, me: {"c": [c if s == me else "?" for s, c in enumerate(game.cards)]}))
    assert found["$.c[*] others' entries"][:4] == ["masked"] * 4
    assert found["$.c[*] own entry"][0].endswith("start")


def test_binary_frames_are_grouped_by_size(tmp_path):
    found = rows(tmp_path, lambda game: game.turn(lambda me: bytes([255, me, 0]), b"\xff" * 100))
    assert found["binary frames of up to 4 bytes"][:5] == [*["own start"] * 4, "never"]


def test_hundreds_of_fields_are_folded_and_stay_text(tmp_path):
    play = village(lambda _: {"<script>alert(1)</script>": "<b>", **{f"f{number}": number for number in range(600)}})
    page = render_transcript(
        Report(command="certify", verdict="pass", subject="x", checks=[]), played(tmp_path, play, deals=1)
    )
    section = page[page.index('<section id="knowledge">') : page.index('<section id="episodes">')]
    assert section[: section.index("<details>")].count('scope="row"') < 5
    assert section.count('scope="row"') == 400
    assert "more fields are left out" in section
    assert "<script>" not in section
