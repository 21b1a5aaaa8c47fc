"""An ASGI application for test_web_workers.py: each worker has an async engine on the one file."""

import json
import os
from urllib.parse import parse_qsl

import numpy as np
import sqlalchemy as sa
from pgvector.sqlalchemy import VECTOR
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

DIMENSIONS = 16


class Base(orm.DeclarativeBase):
    pass


class Note(Base):
    __tablename__ = "notes"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    seed: orm.Mapped[int] = orm.mapped_column(unique=True)
    embedding = orm.mapped_column(VECTOR(DIMENSIONS))


class Tally(Base):
    __tablename__ = "tally"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    notes: orm.Mapped[int]


def vector(seed):
    return np.random.default_rng(seed).normal(size=DIMENSIONS)


async def add(session, seed):
    """It reads, awaits and writes, so only the lock keeps the tally right."""
    await session.execute(sa.text("SET LOCAL lock_timeout = '5min'"))  # for a busy machine
    tally = await session.get(Tally, 1, with_for_update=True)
    session.add(Note(seed=seed, embedding=vector(seed)))
    await session.flush()
    tally.notes += 1


async def nearest(session, seed):
    distance = Note.embedding.l2_distance(vector(seed))
    return await session.scalar(sa.select(Note.seed).order_by(distance).limit(1))


async def drift(session, seed):
    count = sa.select(sa.func.count()).select_from(Note).scalar_subquery()
    return await session.scalar(sa.select(Tally.notes - count))


def create():
    sessions = async_sessionmaker(create_async_engine(os.environ["DATABASE_URL"]))
    routes = {f"/{route.__name__}": route for route in (add, nearest, drift)}

    async def application(scope, receive, send):
        seed = int(dict(parse_qsl(scope["query_string"]))[b"seed"])
        async with sessions.begin() as session:
            answer = await routes[scope["path"]](session, seed)
        await send({"type": "http.response.start", "status": 200})
        await send(
            {"type": "http.response.body", "body": json.dumps([os.getpid(), answer]).encode()}
        )

    return application
