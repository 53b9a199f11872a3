"""The words that plans, records and checks share. Their values are stored, so none may change."""

from enum import StrEnum

INTERRUPTED = "The run was interrupted."
RELAY_OUT_OF_REACH = (
    "Containers cannot reach this machine's relay; let the firewall accept connections from Docker's networks."
)


class Kind(StrEnum):
    """What an episode can show. Checks ask for episodes by kind."""

    SMOKE = "smoke"  # the official certification episode
    ORDINARY = "ordinary"  # baselines under hosted rules, with nothing done to them
    DOORS = "doors"  # routes and tokens, tried with no player seated
    EARLY = "early"  # a valid token is tried as soon as the game is healthy
    LATE = "late"
    ABSENT = "absent"
    SILENT = "silent"
    MALFORMED = "malformed"
    DROPPED = "dropped"
    SLOW = "slow"  # a seat answers just inside each deadline
    WRONG_MOVES = "wrong-moves"  # a seat's real actions are changed, repeated or mistimed
    SHRINKING = "shrinking"  # fewer of those changes, to find the one that matters
    DEAF = "deaf"  # a seat or a viewer never reads
    RECONNECT = "reconnect"
    PESTERING = "pestering"  # a seat drips refused messages, takes another's turn, or floods
    JOIN_ORDER = "join-order"  # the same play, with the seats joining in another order
    IDLE = "idle"  # a seat does nothing, under another seed
    SECRETS = "secrets"  # played to learn who is told what
    BAD_FILE = "bad-file"
    SEEDED = "seeded"
    RESEEDED = "reseeded"
    UNSEEDED = "unseeded"
    SEED_TRIAL = "seed-trial"  # the first variant under several seeds, when the fixture shows nothing of a seed
    CONTROL = "control"  # the ordinary episode again, with scripted seats and nothing changed
    SAME_ACTIONS = "same-actions"  # the same again several times, with care, when the control went another way
    LOCKSTEP = "lockstep"  # the seeded episode of a game on the clock, with the config that makes it wait for actions
    MODEL_OFFERED = "model-offered"  # every player has a sidecar, to learn who calls the model
    OUTAGE = "outage"  # every call to the model is throttled
    MODEL_FAULT = "model-fault"  # the model fails in another way, or its replies are spoiled
    OTHER_REPLIES = "other-replies"  # one seed under several valid replies, to learn whether they matter
    MODEL_PACE = "model-pace"  # replies take their time, to learn what waits for them
    RETIRED_VARIABLES = "retired-variables"  # variables that hosted lacks are set, to learn who waits for them
    VARIANT = "variant"
    LEAGUE = "league"  # the first variant, played to its end
    ROSTER = "roster"
    MORE_SEEDS = "more-seeds"  # a seed of its own, to find one that breaks the game
    EXPLORED = "explored"  # a seed and a config that --explore made up
    SEAT_PAGE = "seat-page"  # a browser opens the player page in play
    COMPAT = "compat"  # it sets the game beside its previous version, and only the compat checks read it
    PLAY = "play"  # people took seats
    STUDY = "study"  # one of the few episodes of `balance` whose evidence is kept


class Role(StrEnum):
    """How a seat was played."""

    BASELINE = "baseline"
    ABSENT = "absent"
    SILENT = "silent"
    MALFORMED = "malformed"
    DROPPED = "dropped"
    MISSING = "missing-moves"
    SLOW = "slow"
    LATE = "late"
    WRONG_MOVES = "wrong-moves"
    DEAF = "deaf"
    RECONNECTING = "reconnecting"
    EMPTY_FILE = "empty-file"
    GARBAGE_FILE = "garbage-file"
    PERSON = "person"


class Ending(StrEnum):
    FINISHED = "finished"  # results and the replay both exist
    DECLARED_FAILURE = "declared-failure"  # the game blamed a seat instead
    OPENED = "opened"  # stopped on purpose after its first frame or its probes
    NOT_STARTED = "not-started"  # the game's command could not be run
    UNHEALTHY = "unhealthy"  # /healthz never answered 200
    GAME_EXITED = "game-exited"  # the game ended without its files
    PLAYER_CRASHED = "player-crashed"
    STALLED = "stalled"  # nothing moved for a whole wait
    OVERRAN = "overran"  # still moving at the hosted time limit
    OUT_OF_TIME = "out-of-time"  # still moving when our budget ran out
    INTERRUPTED = "interrupted"
    MACHINE_FAULT = "machine-fault"  # the engine or the disk failed us
    FAILED_HOSTED = "failed-hosted"  # the platform reported a failure


class Need(StrEnum):
    """Evidence other than an episode, which is collected only when a selected check reads it."""

    BUILD = "build"
    PACKED_SIZE = "packed-size"
    HISTORY = "history"
    LINKS = "links"
    COMMISSIONER = "commissioner"
    REPLAY_FILE = "replay-file"
    REPLAY_HTTP = "replay-http"
    BROWSER = "browser"
    PAGES = "pages"
    VIEWER = "viewer"
    VIEWER_NARROW = "viewer-narrow"
    VIEWER_CORRUPT = "viewer-corrupt"
    VIEWER_BROKEN_SEAT = "viewer-broken-seat"
    VIEWER_LEAGUE = "viewer-league"
    VIEWER_ENDINGS = "viewer-endings"
    VIEWER_MODEL_TEXT = "viewer-model-text"
    SEAT_PAGE = "seat-page"
    PREVIOUS = "previous"
    PREVIOUS_REPLAY = "previous-replay"
    UPLOAD_SMOKE = "upload-smoke"
    UPLOAD_CERTIFICATION = "upload-certification"
    LEAGUE = "league"
    PACKAGE = "package"
    VIEWER_LINK = "viewer-link"
    STUDY_TABLES = "study-tables"
    STUDY_DUELS = "study-duels"


class Capability(StrEnum):
    """What a runtime can do."""

    IMAGES = "images"  # it builds and runs images
    MEMORY_LIMITS = "memory-limits"
    FIRST_PROCESS = "first-process"  # a program is process 1, and ignores a signal that it does not handle
    OWN_NETWORK = "own-network"  # programs have addresses of their own, so a firewall can stand between them and us
    CLOSED_NETWORK = "closed-network"  # programs can be kept from every outside host
    SHARING = "sharing"  # copies of one player can share a container; a run loses this when they upset each other
    RELAY = "relay"  # programs reach the harness; a run loses this when it finds such a firewall
