"""All that we are told or guess about a game, resolved once, each value with its source.

No convention names a game's keys or messages, so the guesses go by what real games call them. Each value has a key of
the same name under [game] in the settings, which replaces the guess.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, Generic, Literal, TypeGuard, TypeVar

from coworld_author.manifest.game_schemas import property_schema, resolved
from coworld_author.manifest.model import Manifest
from coworld_author.manifest.settings import End, GameSettings, Owner

JOIN_WINDOW_KEY = "player_connect_timeout_seconds"
HOSTED_JOIN_SECONDS = 180.0

_T = TypeVar("_T")
_Unit = Literal["s", "ms"]

_JOINING = r"(?i)(?<!re)(?<!dis)connect|(?<!re)join|lobby"
_OUTBOUND = r"(?i)llm|model|http|api|bedrock"
_WAITING = r"(?i)time_?out|deadline|wait|window|grace|budget|clock|limit_?(s|ms)|sec(ond)?s$|_ms$|[a-z]Ms$"
# Not ticks or frames: a game on the wall clock has to keep its pace.
_TURN_WAIT = r"(?i)(turn|move|action|decision|round|step|player).*(time_?out|deadline)"
_SEAT_COUNT = r"(?i)(num_?|n_?|min_?|max_?)?(seats|agents|players|slots)|(seat|agent|player)_?count"

# Matched against the words of a key or label, so `turnTimeMs` is read as "turn time ms".
_GUESSED_NAMES = {
    "small_talk": r"\b(lobby|waiting|joined|connected|presence|ready|(heart ?)?beat|keep ?alive|p[io]ng)\b",
    "greetings": r"\b(hello|hi|ready|join|register|subscribe|auth|login|init|handshake|ack)\b",
    "clock_keys": r"\b(time(s|stamps?|out)?|timings?|elapsed|durations?|latenc(y|ies)|deadline|wall|clock|perf|uptime"
    r"|date|now|ts|seconds?|secs?|millis|[mun]s|fps|expires|(\w+ed|sent|ends|starts) at)\b|\w s$",
    "id_keys": r"\b((episode|game|match|session|run|request|trace|replay|job) id|uuid|nonce)\b",
    "maybe_id_keys": r"^(s?id|(session|room|table|match|game|episode|connection|client|player|resume|reconnect)"
    r"( (id|key|token|code))?)$",
    "token_keys": r"^tokens?$",
    "seed_echo_keys": r"\bseed\b",
    "lobby_keys": r"\b(ticks?|frames?|seq|countdown|connected|joined|waiting|ready|lobby|viewers)\b",
    "secret_keys": r"\b(secrets?|hidden|private|roles?|hands?|hole|cards?|goals?|objectives?|missions?|valuations?"
    r"|values?|identity|allegiance|loyalty|alignment|impost[eo]r|traitor|(were)?wolf|mafia|spy|visions?|dice|rack|code"
    r"|word)\b",
    "open_keys": r"\b(slots?|seats?|you|me|ids?|index|names?|alias|colou?rs?|teams?|sides?|marks?|symbols?|pieces?|x|y"
    r"|pos|positions?|rows?|cols?|cells?|spawn|start|home|base|order|first|turn|current|active|act|move|dealer|button"
    r"|blinds?|white|black|avatar|sprite|partner|opponents?|others|neighbou?rs?|scores?|connected|joined)\b",
    "turn_keys": r"\b(legal|valid|available|allowed|options|choices|prompt|request|error|can)\b",
    "action_keys": r"action|(move|order|pick|input|command|choice|bid|guess|vote)(s|es)?$",
    "outcome_keys": r"score|result|winner|final|summary|reward|stats",
}
_GUESSED_PHRASES = {
    "counter_keys": r"(?:ticks?|frames?|seq|elapsed|uptime|waited)\w{0,12}",
    "dismissal_phrases": r'(?:eliminated|dead|defeated|knocked_?out|game_?over)"(?!\s*:\s*(?:false|null|0|\[))'
    r'|"alive"\s*:\s*false|^(?:eliminated|dead|defeated)\b',
    "timeout_phrases": r"\btimed[ -]out\b|\btime-?out(?:error)?\b|\bmissed (?:the |its )?deadline\b",
    "fallback_phrases": r"\bfall(?:ing|s)?[ -]?back\b|\bfell back\b",
    "refusal_phrases": r"\b(?:invalid|illegal|reject(?:ed)?|refused|malformed|not allowed)\b|^err(?:or)?$",
    "model_phrases": r"\bllm|\bmodel\b|bedrock|anthropic|openrouter|openai|claude",
    "absence_phrases": r"\b(?:never|did not|didn't|failed to) (?:connect|join|act)",
    "viewer_error_phrases": r"error|fail|corrupt|invalid|malformed|damaged|broken|unexpected|unsupported|unrecogni"
    r"|unreadable|unavailable|unable|incorrect|cannot|went wrong|\bbad\b|\b(can|could|did)n?['\u2019]t"
    r"|\b(could|did|is) not\b|\bnot (a|valid)\b",
}
_HIDING = r"(?i)hidden|secret|private|imperfect|deduction|bluff|fog.of.war|werewol|mafia|impost[eo]r"
_MESSAGE_TYPE_KEYS = ["type", "kind", "event", "op", "cmd", "msg", "phase", "status"]
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Source(StrEnum):
    SETTINGS = "settings"
    MANIFEST = "manifest"
    GUESS = "guess"


@dataclass(frozen=True)
class Fact(Generic[_T]):
    value: _T
    source: Source


@dataclass(frozen=True)
class Phrases:
    """Text to look for, in any case: the settings' own phrases, or a guessed pattern."""

    value: list[str] | str
    source: Source

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        written = self.value if isinstance(self.value, str) else "|".join(map(re.escape, self.value))
        return re.compile(written or "(?!)", re.IGNORECASE)


class Names(Phrases):
    """Keys or labels to recognise: exactly those that the settings list, or those whose words fit a guess."""

    def __contains__(self, name: str) -> bool:
        if isinstance(self.value, list):
            return name in self.value
        return _has_words(self.pattern, name)


@lru_cache(maxsize=4096)
def _has_words(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.search(" ".join(words_in(name))))


def words_in(name: str) -> list[str]:
    """Those of a key such as `turnTimeMs` or `turn_time_ms`."""
    return _WORD.findall(name)


@dataclass(frozen=True)
class Secret:
    """As `[[game.secret]]` in the settings."""

    path: str
    owner: Owner | None
    until: End
    alive: str | None = None
    dead: str | None = None


@dataclass(frozen=True, eq=False)
class GameProfile:
    seed_key: Fact[str]
    has_seed: Fact[bool]
    join_window_key: Fact[str | None]
    waits: Fact[dict[str, _Unit]]
    wait_defaults: Fact[dict[str, float]]
    turn_wait_keys: Fact[list[str]]
    seat_count_keys: Fact[list[str]]
    lockstep: Fact[dict[str, Any]]
    private_fields: Fact[list[str]]
    secret: Fact[list[Secret]]
    public_fields: Fact[list[str]]
    hides_information: Fact[bool]
    message_type_keys: Fact[list[str]]
    small_talk: Names
    greetings: Names
    clock_keys: Names
    id_keys: Names
    maybe_id_keys: Names
    token_keys: Names
    seed_echo_keys: Names
    lobby_keys: Names
    secret_keys: Names
    open_keys: Names
    turn_keys: Names
    action_keys: Names
    outcome_keys: Names
    counter_keys: Phrases
    dismissal_phrases: Phrases
    timeout_phrases: Phrases
    fallback_phrases: Phrases
    refusal_phrases: Phrases
    model_phrases: Phrases
    absence_phrases: Phrases
    viewer_error_phrases: Phrases

    @property
    def all_secrets(self) -> list[Secret]:
        """A private field is a secret until it is replaced, unless a table of the same path says more."""
        paths = {secret.path for secret in self.secret.value}
        fields = dict.fromkeys(path for path in self.private_fields.value if path not in paths)
        return [*self.secret.value, *(Secret(path, None, "replaced") for path in fields)]

    def seed_of(self, config: Mapping[str, Any]) -> int | None:
        seed = config.get(self.seed_key.value)
        if isinstance(seed, str) and seed.isascii() and seed.isdigit() and len(seed) < 20:
            return int(seed)
        return seed if type(seed) is int else None

    def per_second(self, key: str | None) -> int | None:
        """A wait's units in one second; None when it counts something else, such as ticks."""
        return {"s": 1, "ms": 1000}.get(self.waits.value.get(key or "", ""))

    def _seconds(self, config: Mapping[str, Any]) -> dict[str, float]:
        values = self.wait_defaults.value | dict(numbers_in(config))
        return {key: value / scale for key, value in values.items() if (scale := self.per_second(key))}

    def join_seconds(self, config: Mapping[str, Any]) -> float | None:
        """How long a game with this config waits for its seats, if that is known."""
        key = self.join_window_key.value
        return self._seconds(config).get(key or "", HOSTED_JOIN_SECONDS if key == JOIN_WINDOW_KEY else None)

    def other_waits(self, config: Mapping[str, Any]) -> dict[str, float]:
        """Its other timeouts, in seconds, by dotted key."""
        return {key: value for key, value in self._seconds(config).items() if key != self.join_window_key.value}


def resolve_profile(manifest: Manifest | None, settings: GameSettings) -> GameProfile:
    """With no manifest, only the settings and the guesses about messages are known."""

    def fact(name: str, guess: Any) -> Fact[Any]:
        if name in settings.model_fields_set:
            return Fact(getattr(settings, name), Source.SETTINGS)
        return Fact(guess, Source.GUESS)

    defaults, configs = schema_defaults(manifest), _configs(manifest)
    keys = config_keys(manifest)
    joining = [key for key in keys if re.search(_JOINING, key) and re.search(_WAITING, key)]
    joining = [key for key in joining if not re.search(_OUTBOUND, key)]
    window = fact("join_window_key", JOIN_WINDOW_KEY if JOIN_WINDOW_KEY in joining else next(iter(joining), None))
    numeric = dict.fromkeys(key for config in (defaults, *configs) for key, _ in numbers_in(config))
    waiting = [key for key in numeric if re.search(_WAITING, key) and not re.search(_JOINING, key)]
    waits = fact("waits", {key: unit for key in waiting if (unit := _unit(key))})
    turn_waits = [key for key in waits.value if key != window.value and "." not in key and re.search(_TURN_WAIT, key)]
    if window.value and (unit := _unit(window.value)):
        waits = Fact({window.value: unit, **waits.value}, waits.source)
    words: dict[str, Any] = {name: Names(**vars(fact(name, guess))) for name, guess in _GUESSED_NAMES.items()}
    words |= {name: Phrases(**vars(fact(name, guess))) for name, guess in _GUESSED_PHRASES.items()}
    described = " ".join([*(manifest.tags or ()), manifest.game.description]) if manifest else ""
    return GameProfile(
        seed_key=fact("seed_key", settings.seed_key),
        has_seed=Fact(manifest is None or settings.seed_key in keys, Source.MANIFEST),
        join_window_key=window,
        waits=waits,
        wait_defaults=Fact({key: value for key, value in numbers_in(defaults) if key in waits.value}, Source.MANIFEST),
        turn_wait_keys=fact("turn_wait_keys", turn_waits),
        seat_count_keys=fact("seat_count_keys", [key for key in keys if re.fullmatch(_SEAT_COUNT, key)]),
        lockstep=fact("lockstep", {}),
        private_fields=fact("private_fields", []),
        secret=Fact([Secret(**vars(table)) for table in settings.secret], fact("secret", []).source),
        public_fields=fact("public_fields", []),
        hides_information=fact("hides_information", bool(word_of_hiding(described))),
        message_type_keys=fact("message_type_keys", _MESSAGE_TYPE_KEYS),
        **words,
    )


def word_of_hiding(text: str) -> str | None:
    """The first word in a text which suggests that the game hides something."""
    return re.sub(r"\W", " ", found[0]) if (found := re.search(_HIDING, text)) else None


def saved_profile(facts: Mapping[str, Any]) -> GameProfile:
    """From a run's record of its profile: what the settings said, and today's guesses about messages."""
    try:
        said = {name: fact["value"] for name, fact in facts.items() if fact["source"] == Source.SETTINGS}
        return resolve_profile(None, GameSettings.model_validate(said))
    except (LookupError, TypeError, ValueError):
        return resolve_profile(None, GameSettings())


def config_keys(manifest: Manifest | None) -> list[str]:
    """The top-level keys of the config's schema, of the fixture and of the variants."""
    return list(dict.fromkeys(key for config in (schema_defaults(manifest), *_configs(manifest)) for key in config))


def _configs(manifest: Manifest | None) -> list[dict[str, Any]]:
    if manifest is None:
        return []
    return [manifest.certification.game_config, *(variant.game_config for variant in manifest.variants)]


def schema_defaults(manifest: Manifest | None) -> dict[str, Any]:
    schema = manifest.game.config_schema if manifest else {}
    declared = resolved(schema, schema).get("properties")
    names = declared if isinstance(declared, dict) else {}
    return {name: (property_schema(schema, name) or {}).get("default") for name in names}


def _unit(key: str) -> _Unit | None:
    if re.search(r"(_ms|[a-z]Ms|[mM]illis(econds)?)$", key):
        return "ms"
    if re.search(r"(_s|[sS]ec(ond)?s?)$", key):
        return "s"
    counts_time = not re.search(r"(?i)tick|frame|step|turns|rounds|tokens|usd", key)
    return "s" if counts_time and re.search(r"(?i)time_?out|deadline|wait|connect|join", key) else None


def numbers_in(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in values.items():
        if isinstance(value, dict) and prefix.count(".") < 3:
            yield from numbers_in(value, f"{prefix}{key}.")
        elif _is_number(value):
            yield prefix + key, value


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e12
