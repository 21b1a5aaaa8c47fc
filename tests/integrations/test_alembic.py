"""Alembic, from `init` to `downgrade`, with the plain and the async template."""

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from pgvector.sqlalchemy import VECTOR
from sqlalchemy.dialects.postgresql import JSONB

import sqlvec


def model(version):
    metadata = sa.MetaData()
    sa.Table(
        "authors",
        metadata,
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("name", sa.String(40 * version), nullable=False, unique=True, comment="in full"),
        sa.Column("joined", sa.DateTime(timezone=True), server_default=sa.func.now()),
        sa.Column("mood", sa.Enum("calm", "cross", name="mood"), server_default="calm"),
    )
    notes = sa.Table(
        "notes",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("author", sa.ForeignKey("authors.id", ondelete="CASCADE"), index=True),
        sa.Column("body", sa.Text, nullable=version == 1, server_default="100%"),
        sa.Column("meta", JSONB, server_default=sa.text("'{}'::jsonb")),
        sa.Column("embedding", VECTOR(3)),
        sa.CheckConstraint("id > 0", name="positive"),
    )
    if version == 1:
        notes.append_column(sa.Column("draft", sa.Boolean, server_default=sa.false()))
    else:
        notes.append_column(sa.Column("tags", sa.ARRAY(sa.Text)))
        sa.Index("by_body", sa.func.lower(notes.c.body), postgresql_where=notes.c.id > 5)
        sa.Index(
            "by_meaning",
            notes.c.embedding,
            postgresql_using="hnsw",
            postgresql_with={"m": 8},
            postgresql_ops={"embedding": "vector_cosine_ops"},
        )
    return metadata


def rewrite(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("template", ["generic", "async"])
def test_generated_migrations_bring_the_database_to_the_model(template, tmp_path, path):
    folder, settings = tmp_path / "migrations", tmp_path / "alembic.ini"
    command.init(Config(settings), str(folder), template)
    rewrite(settings, "driver://user:pass@localhost/dbname", f"sqlvec:///{path}")
    rewrite(folder / "script.py.mako", "import sqlalchemy", "import pgvector\nimport sqlalchemy")
    rewrite(folder / "env.py", "metadata = None", "metadata = config.attributes['model']")
    rewrite(folder / "env.py", "=target_metadata", "=target_metadata, compare_server_default=True")
    rewrite(folder / "env.py", "fileConfig(config.config_file_name)", "pass")
    config = Config(settings)

    with sqlvec.connect(path, autocommit=True) as db:
        for version in (1, 2):
            config.attributes["model"] = model(version)
            command.revision(config, f"version {version}", autogenerate=True)
            command.upgrade(config, "head")
            command.check(config)  # raises if any difference is left
            db.execute("INSERT INTO notes (embedding) VALUES (?)", ([version, 1, 0],))
        indexes = "SELECT indexdef FROM pg_indexes WHERE indexname = 'by_meaning'"
        assert (
            "hnsw (embedding vector_cosine_ops) WITH (m='8')" in db.execute(indexes).fetchone()[0]
        )
        command.downgrade(config, "-1")
        assert db.execute("SELECT id, body, draft FROM notes ORDER BY id").fetchall() == [
            (1, "100%", False),
            (2, "100%", False),
        ]
        command.downgrade(config, "base")
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        assert db.execute(tables).fetchall() == [("alembic_version",)]
