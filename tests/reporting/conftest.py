from harness_fixtures import *  # noqa: F403
