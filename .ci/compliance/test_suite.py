from sqlalchemy import testing
from sqlalchemy.testing import suite
from sqlalchemy.testing.suite import *  # noqa: F403


class ServerSideCursorsTest(suite.ServerSideCursorsTest):
    def _is_server_side(self, cursor):
        testing.config.skip_test("the suite knows such a cursor only by the name of its driver")
